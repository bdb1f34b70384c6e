import io

from PIL import Image

from agents.diagram import draw
from agents.sandbox import Outcome
from agents.tools.web import Web
from tests.fakes import script
from tests.fakes.model import Say
from tests.team.casting import call, cast, plan, seen_by, step

PROBLEM = "Code is off, because this kernel lacks Landlock. Use Linux 5.13 or later."


class FailedSandbox:
    known_problem = PROBLEM

    async def problem(self):
        return PROBLEM

    async def run(self, code):
        return Outcome(error=PROBLEM)


def outputs(model):
    return [message["content"] for message in model.requests[-1].messages if message["role"] == "tool"]


async def test_only_known_pages_are_opened_and_as_they_were_spelled(thread, model, tavily):
    tavily.pages = {"https://example.org/france": "All about Paris"}
    model.brain = cast(
        analyst=[
            call("read_page", url="https://example.org/france"),
            call("web_search", query="capital of France"),
            call("read_page", url="https://example.org/france?thread=secret"),
            call("read_page", url="https://example.org/france/"),
            "Paris",
        ]
    )
    answer = await thread.ask("Go", "solo")

    assert tavily.extracted == ["https://example.org/france"]
    assert "All about Paris" in outputs(model)[-1]
    assert [work.ok for work in answer.work] == [False, True, False, True]


async def test_a_long_query_is_searched_within_the_limit(thread, model, tavily):
    model.brain = cast(supervisor=plan(step("researcher", queries=["capital of France " + "please " * 84])))

    assert "Paris" in (await thread.ask(script.CAPITAL)).text
    assert len(tavily.queries[0]) <= 400


async def test_repeated_search_text_is_sent_once_but_figures_stay_with_their_source(thread, model, tavily):
    figure = "Output grew by 2.5 percent in the year, according to the national statistics office. "
    padding = "This page is revised whenever the official publications that it draws on are revised. "
    tavily.results = lambda query: [
        {"url": f"https://example.org/{page}", "title": page, "content": f"{figure}{padding}End."}
        for page in (query, "x")
    ]
    model.brain = cast(analyst=[call("web_search", queries=["a", "b", "a"]), "Done"])
    await thread.ask("Go", "solo")

    assert (outputs(model)[0].count(figure), outputs(model)[0].count(padding)) == (3, 1)


async def test_a_failing_search_is_named_in_the_reply(thread, model, tavily):
    tavily.fail("quota")
    model.brain = cast(researcher="Paris, I think.")

    assert "search quota is spent" in (await thread.ask(script.CAPITAL)).text


async def test_without_search_the_team_is_told_and_the_reply_names_the_fix(new_thread, model, tavily):
    thread = new_thread(web=Web(api_key=None, base_url=tavily.url, keyless=False))
    assert "TAVILY_API_KEY" not in (await thread.ask(script.SQUARE_ROOT)).text
    for team in ("analysts", "solo"):
        assert "TAVILY_API_KEY" in (await thread.ask(script.CAPITAL, team)).text

    model.brain = cast(supervisor=plan(step("researcher")), researcher="I do not know.")
    assert "TAVILY_API_KEY" in (await thread.ask(script.CAPITAL)).text
    assert not tavily.queries


async def test_without_code_the_team_is_told_and_the_reply_names_the_fix(new_thread, model):
    thread = new_thread(sandbox=FailedSandbox())
    assert PROBLEM not in (await thread.ask(script.CAPITAL)).text
    assert (await thread.ask(script.SQUARE_ROOT)).text == PROBLEM

    model.brain = cast(analyst=[script.ideal, "About six."])
    assert (await thread.ask(script.SQUARE_ROOT, "solo")).text == f"About six.\n\n> {PROBLEM}"
    assert await draw(thread.team, FailedSandbox()) is None


async def test_a_long_document_is_read_in_parts_or_searched(thread, model):
    lines = [f"Clause {number} says nothing of note." for number in range(1500)]
    lines[1200] = "The notice\nperiod is 90 days."
    await thread.upload("contract.txt", "\n".join(lines).encode())
    ways = {"name": "Contract.txt"}, {"part": "2"}, {"find": "notice period"}, {"part": 9}, {"name": "contrat.txt"}
    reads = Say(calls=[("read_file", {"name": "contract.txt"} | way) for way in ways])
    model.brain = cast(supervisor=[plan(step("research")), plan(step("reader"))], reader=[reads, "90 days"])
    answer = await thread.ask("Go", "hierarchy")

    first, second, found, beyond, misspelt = outputs(model)
    assert "Part 1 of 5" in first and "Clause 0 " in first
    assert "Clause 500 " in second
    assert "90 days" in found and len(found) < 1000
    assert "only 5 parts" in beyond
    assert "Did you mean contract.txt?" in misspelt
    assert answer.route == ("research", "reader")


async def test_an_image_reaches_the_model_and_no_store(thread, model, parts):
    picture = io.BytesIO()
    Image.new("RGB", (40, 40), "red").save(picture, "JPEG")
    await thread.upload("photo.png", picture.getvalue())
    await thread.ask("hello")

    address = model.requests[0].raw["messages"][-1]["content"][-1]["image_url"]["url"]
    assert address.startswith("data:image/jpeg;base64,/9j/")
    saved = [each.checkpoint for each in parts["checkpointer"].list(None)]
    assert address[-40:] not in str(saved)

    for question in ("hello", "hello", "hello", "hello", "hello again, photo.png"):
        await thread.ask(question)
    assert [request.images for request in model.requests] == [1, 1, 1, 1, 0, 1]
    assert "photo.png" in seen_by(model, "supervisor")


async def test_every_page_is_shown_under_its_name_and_what_does_not_fit_is_named(thread, model):
    for name, pages in (("old.tiff", 5), ("one.tiff", 1), ("new.tiff", 6)):
        page = Image.new("RGB", (40, 40))
        page.save(scan := io.BytesIO(), "TIFF", save_all=True, append_images=[page] * (pages - 1))
        await thread.upload(name, scan.getvalue())
    assert "no room for picture 4 of old.tiff" in (await thread.ask("hello")).text
    assert "old.tiff" not in (await thread.ask("hello again, old.tiff")).text
    assert [request.images for request in model.requests] == [10, 10]
    first, second = (str(request.raw["messages"][-1]) for request in model.requests)
    assert all(part in first for part in ("one.tiff:", "new.tiff, picture 6:", "no room for picture 5 of new.tiff"))
    assert all(f"old.tiff, picture {page}:" in second for page in range(1, 6))


async def test_no_figure_is_read_from_an_image_that_was_not_seen(thread, model):
    Image.new("RGB", (40, 40)).save(picture := io.BytesIO(), "PNG")
    for number in range(11):
        await thread.upload(f"{number}.png", picture.getvalue())
    model.brain = lambda request: Say("It is 4,812.")
    answer = await thread.ask("How high?")
    assert "Not seen: 0.png." in answer.text
    assert answer.traces[0].ref.split(", ") == [f"{number}.png" for number in range(1, 11)]

    for file in thread.local.values():
        file.parsed.unlink()
    model.brain = lambda request: Say("It is 7,731.")
    answer = await thread.ask("And 10.png?")
    assert answer.unverified == ("7,731",) and "10.png could not be opened" in answer.text
