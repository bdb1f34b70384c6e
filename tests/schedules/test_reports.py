"""A report repeats the analysis, on fresh data."""

from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from tests.fakes import script
from tests.fakes.model import Say
from tests.schedules.conftest import COUNT, WEEKLY, change, coder, is_reading, only_read, only_slack, run, scheduled
from tests.team.casting import call, seen_by
from tests.world import eventually

SALES = ("sales.csv", b"region,amount\nNorth,1200\nSouth,900\n")
TOTAL = "answer(f\"Total {load_table('sales.csv').amount.sum():,}\")"


@pytest.mark.parametrize("platform", ["discord"])
async def test_the_corrected_code_runs_with_the_runs_that_feed_it(world):
    coder(world, "sql('SELECT * FROM customers').to_csv('all.csv'); answer('Saved.')")
    first = await world.ask("Export the customers")
    coder(world, COUNT + "answer(f'{n} people')")
    await world.follow_up(first, "How many are there?")
    coder(world, "t = load_table('all.csv'); answer(f\"{t[t.tier == 'gold'].spent.sum():,.2f} spent\")")
    assert "76,875.00" in (await world.follow_up(first, "No, what gold ones spent")).text
    made = await world.follow_up(first, WEEKLY)
    assert "report" in made.text and "shop" in made.text and "nothing will change" not in made.text
    change(world, "UPDATE customers SET spent = 11.5")
    report = await run(world)
    assert report.answer.text == "1,150.00 spent" and "1 figure traced" in report.answer.footer
    assert only_read(world) and not report.files
    work = (await world.press(report, report.answer, "Show work")).text
    assert "SELECT * FROM customers" in work and "put out by the code above" in work and "count(*)" not in work

    listed = [
        (await world.chat.command("schedules", **how)).text
        for how in ({"user": "colleague"}, {"channel": "other"}, {"user": "admin", "channel": "other"})
    ]
    assert ["1,150.00" in text for text in listed] == [True, True, False]
    assert "owner or an admin" in (await world.chat.command("schedules run 1", user="colleague")).text

    await world.press(first, (await world.follow_up(first, "forget")).answer, "Forget")
    await eventually(lambda: not world.sql("SELECT key FROM threads UNION SELECT name FROM files"))
    held = b"".join(path.read_bytes() for path in world.data.rglob("*") if path.is_file() and path.name != "shop.db")
    assert b"gold ones" not in held and b"1,150.00" not in held


@only_slack
async def test_a_frozen_upload_is_named_and_once_pinned_its_newer_export_is_followed(world):
    coder(world, f"since = '2026-03-01'\n{TOTAL}")
    first = await world.ask("", files=[SALES])
    await world.follow_up(first, "Total?")
    made = await world.follow_up(first, WEEKLY)
    assert "nothing will change" in made.text and "2026-03-01" in made.text
    frozen = await run(world)
    assert frozen.answer.text == "Total 2,100"
    assert b"sales.csv" in (await world.press(frozen, frozen.answer, "Export")).files[0].data
    await world.press(first, made.answer, "Pin")
    for name, amount in [("export 7.csv", 7000), ("bob's.csv", 8000)]:
        if amount == 8000:  # The first upload's message goes, and the pin that replaced it stays.
            world.chat.delete_message(first.said.id)
            await eventually(lambda: world.sql("SELECT 1 FROM files WHERE digest = ''"))
        newer = await world.ask("", files=[(name, b"amount,region\n%d,North\n" % amount)])
        await world.press(newer, newer.answer, next(label for label in newer.answer.buttons if "Replace" in label))
        report = await run(world)
        assert f"Total {amount:,}" in report.text and name in report.text
    await world.chat.command("files remove bob's.csv")
    assert "is no longer pinned" in (await run(world)).text
    assert not world.model.requests


@only_slack
async def test_a_link_is_fetched_again_and_the_day_is_the_schedules(stage, site):
    zones = sorted(
        ("Pacific/Kiritimati", "Etc/GMT+12"), key=lambda z: f"{datetime.now(ZoneInfo(z)):%d}" == f"{datetime.now():%d}"
    )
    await stage.start(THREADCREW_LINK_HOSTS="127.0.0.1")
    stage.chat.workspace.user("member")["tz"] = zones[0]
    code = f"{TOTAL}\nimport datetime\nanswer(str(datetime.date.today()))"
    coder(stage, Say(calls=[("propose_schedule", {"cron": "0 9 * * *"}), ("run_python", {"code": code})]))
    first = await stage.ask(f"Send me the total of {site.put('/sales.csv', SALES[1])} daily")
    made = await stage.press(first, first.answer, "Confirm")
    assert "fetched from its link" in made.text
    site.put("/sales.csv", SALES[1] + b"East,5\n")
    report = await run(stage)
    assert report.answer.text == f"Total 2,105\n\n{datetime.now(ZoneInfo(zones[0])).date()}"
    assert "fetched from its link" in (await stage.follow_up(report, 'schedule "0 8 * * *"')).text
    site.pages.clear()
    failed = await run(stage)
    assert "link could not be read" in failed.text and "2,10" not in failed.text and not stage.model.requests


@only_slack
async def test_a_conclusion_is_written_after_the_numbers_and_its_figures_are_checked(world):
    await scheduled(world, "Are we growing?", COUNT + "print(n)", Say("Yes: 150 customers, a record."))
    change(world, "DELETE FROM customers WHERE id >= 120")
    world.model.brain = lambda request: Say("No: down to 120 customers, from 150.")
    assert (await run(world)).answer.text == "No: down to 120 customers, from 150 (unverified)."
    assert "run_python" not in world.model.requests[0].tools and "a record" not in seen_by(world.model, "coder")
    await world.chat.command("set budget person 1", user="admin")
    unworded = (await run(world)).text
    assert "120" in unworded and "budget" in unworded and not world.model.requests


@only_slack
async def test_a_fixed_conclusion_in_an_answer_or_a_chart_is_put_right_and_the_analysis_is_not(world):
    chart = "import matplotlib.pyplot as plt\nplt.bar(['now'], [n]); plt.title('We are growing')\n"
    await scheduled(world, "Growth?", COUNT + chart + "answer(f'Up, at {n}')")
    change(world, "DELETE FROM customers WHERE id >= 120")

    def reworded(old, new, text="Down, at 120"):
        world.model.brain = lambda request: call("reword", edits=[{"old": old, "new": new}], report=text)
        return run(world)

    report = await reworded("growing", "shrinking")
    assert report.answer.text == "Down, at 120" and only_read(world)
    assert [file.name for file in report.files] == ["we-are-shrinking.png"]
    assert "Up, at 120" in seen_by(world.model, "coder") and "correct the code" not in seen_by(world.model, "coder")
    assert (await reworded("growing", "shrinking", "Down 37.5%")).answer.text == "Down 37.5% (unverified)"
    withheld = await reworded("FROM customers", "FROM customers WHERE id > 5")
    assert "Down, at 120" in withheld.text and "left out" in withheld.text and not withheld.files
    refused = (await reworded("[n]", "[n + 1]")).text
    world.model.brain = lambda request: Say("Sorry, I cannot run code.")
    for unread in (refused, (await run(world)).text):
        assert "Up, at 120" in unread and "written for earlier data" in unread


@only_slack
async def test_broken_code_is_mended_once_and_a_withdrawn_grant_is_no_bug(world):
    spent = "answer(f\"{sql('SELECT sum(%s) AS s FROM customers').s[0]:,.2f} spent\")"
    await scheduled(world, "Spending?", spent % "spent")
    change(world, "ALTER TABLE customers RENAME spent TO paid")
    change(world, "ALTER TABLE customers RENAME tier TO level")
    coder(world, call("edit_python", edits=[{"old": "sum(spent)", "new": "sum(paid)"}]))
    mended = await run(world)
    assert all(part in mended.text for part in ("114,543.75 spent", "mended", "sum(paid)"))
    assert "paid DECIMAL" in world.model.requests[0].system and "gold" in world.model.requests[0].system
    assert is_reading(world.model.requests[-1])
    assert (await run(world)).answer.text == "114,543.75 spent" and only_read(world)

    change(world, "ALTER TABLE customers DROP paid")
    coder(world, "print(sql('SELECT * FROM customers LIMIT 1'))", Say("There is no such column now."))
    assert "could not mend" in (await run(world)).text
    assert "could not run" in (await run(world)).text and not world.model.requests
    await world.chat.command("set databases none", user="admin")
    refused = (await run(world)).text
    assert "No database has been given" in refused and "customers" not in refused and not world.model.requests


@only_slack
async def test_research_is_asked_again_with_the_threads_corrections(world):
    first = await world.ask(script.UK_CHART)
    await world.follow_up(first, "echo in euros, please")
    assert "corrections" in (await world.follow_up(first, WEEKLY)).text
    assert (await run(world)).files
    assert "in euros, please" in seen_by(world.model, "researcher")
    assert "propose_schedule" not in world.model.requests[0].tools


@pytest.mark.parametrize("platform", ["discord"])
async def test_a_proposal_stores_nothing_until_its_asker_confirms(world):
    coder(world, COUNT + "answer(f'{n} Kunden')")
    first = await world.ask("Wie viele Kunden?")

    def proposing(cron, tool="propose_schedule", under=first, user="member", **more):
        world.model.brain = lambda request: Say("Gern.", calls=[(tool, {"cron": cron, **more})])
        world.model.requests.clear()
        return world.follow_up(under, "Schick mir das jeden Montag um 9", user=user)

    assert "once an hour" in (await proposing("* * * * *")).text
    proposal = await proposing("0 9 * * 1")
    assert all(part in proposal.text for part in ("Wie viele Kunden?", "09:00 on Monday", "shop"))
    assert len(world.model.requests) == 1 and "propose_schedule_change" not in world.model.requests[0].tools
    assert "Only the person" in (await world.press(first, proposal.answer, "Confirm", user="colleague")).text
    assert not world.sql("SELECT id FROM schedules")
    for _ in range(2):
        assert "Scheduled" in (await world.press(first, proposal.answer, "Confirm")).text
    assert world.sql("SELECT cron FROM schedules") == [("0 9 * * 1",)]
    coder(world, COUNT + "answer(f'{n - 1} Kunden')")
    report = await run(world)
    assert report.answer.text == "150 Kunden"

    await world.follow_up(report, "Ohne mich")
    tuesdays = partial(proposing, "0 9 * * 2", "propose_schedule_change", report, number=1)
    assert "Only its owner" in (await tuesdays(user="colleague")).text
    for new_analysis, figure in [(False, "150 Kunden"), (True, "149 Kunden")]:
        proposal = await tuesdays(new_analysis=new_analysis)
        assert 'Schedule 1 (report, cron "0 9' in str(world.model.requests[0].messages[-1])
        assert "Tuesday" in (await world.press(report, proposal.answer, "Confirm")).text
        assert world.sql("SELECT cron FROM schedules") == [("0 9 * * 2",)]
        coder(world)
        assert (await run(world)).answer.text == figure


@only_slack
async def test_a_new_question_after_a_question_back_stands_alone(world):
    asking = call("ask_person", question="Which?", choices=["Gross", "Net"])
    world.model.brain = lambda request: asking
    first = await world.ask("revenue?")
    coder(world, COUNT + "answer(f'{n} people')")
    await world.follow_up(first, "How many customers are there?")
    assert "“How many customers are there?”" in (await world.follow_up(first, WEEKLY)).text


@pytest.mark.parametrize("platform", ["discord"])
async def test_an_older_schedule_of_a_private_thread_stays_in_it(world):
    private = world.chat.private_thread()
    await world.ask("hello", thread=private)
    await world.ask(f"{WEEKLY} echo layoffs")
    world.sql("UPDATE schedules SET thread = (SELECT key FROM threads WHERE key LIKE :id)", id=f"%:{private}")
    assert not await run(world)
    assert world.chat.replies(private)[-1].text == "layoffs"
    assert "layoffs" not in (await world.chat.command("schedules", user="colleague")).text


@pytest.mark.parametrize("platform", ["discord"])
async def test_in_a_discord_dm_a_run_shares_its_schedules_thread(world):
    first, _ = await scheduled(world, "Total?", TOTAL, files=[SALES], dm=True)
    await run(world)
    assert world.chat.replies(first.thread)[-1].text == "Total 2,100"
    assert world.sql("SELECT name, home FROM files") == [("sales.csv", None)]


@only_slack
async def test_code_is_read_beside_each_new_or_removed_note_and_a_change_is_offered_to_its_owner(world):
    await scheduled(world, "How many?", COUNT + "answer(f'{n} people')")
    await world.chat.command("remember Amounts are in euros")
    coder(world, call("keep_code"))
    assert (await run(world)).answer.text == "150 people" and len(world.model.requests) == 2
    assert (await run(world)).answer.text == "150 people" and only_read(world)

    await world.chat.command("remember Count only gold customers")
    coder(world, call("report_missing", what="The tier."))
    assert "older than note 2, so it may be out of date" in (await run(world)).text
    coder(world, call("edit_python", edits=[{"old": "customers", "new": "customers WHERE tier = \\'gold\\'"}]))
    changed = await run(world)
    assert changed.answer.text.startswith("100 people") and "older than note 2" in changed.text
    assert "now uses" in (await world.press(changed, changed.answer, "Confirm")).text
    assert (await run(world)).answer.text == "100 people" and only_read(world)

    await world.chat.command("notes remove 2")
    coder(world, call("edit_python", edits=[{"old": " WHERE tier = \\'gold\\'", "new": ""}]))
    undone = await run(world)
    assert undone.answer.text.startswith("150 people") and "note 2, which has been removed" in undone.text
    assert "Removed: note 2 Count only gold customers" in str(world.model.requests[0].messages)
    assert "now uses" in (await world.press(undone, undone.answer, "Confirm")).text
    assert "left it as it is" in (await world.press(changed, changed.answer, "Confirm")).text
    assert (await run(world)).answer.text == "150 people" and only_read(world)

    await world.chat.command("remember Be brief")
    coder(world, call("edit_python", edits=[{"old": "people", "new": "people"}]))
    assert (await run(world)).answer.text == "150 people"
