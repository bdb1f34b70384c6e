import random
import re
from pathlib import Path

import pytest

from agents.catalog import Catalog
from agents.errors import TeamError
from agents.spec import TOOLS, Agent, Limits, Supervisor, Team

BUILT_IN = ["analysts", "hierarchy", "math", "network", "newsroom", "pipeline", "solo"]
SOLO = 'pattern = "solo"\n[agents.helper]\n'
PAIR = 'pattern = "supervisor"\n[agents.a]\n[agents.b]\n'


@pytest.fixture
def catalog(tmp_path):
    return Catalog(tmp_path, models=["Big-Model"], servers=["crm"])


def naming(team):
    return f'pattern = "supervisor"\n[agents.inner]\nteam = "{team}"\n'


def test_the_built_in_teams_load_fit_a_modal_and_survive_json(catalog):
    assert catalog.names() == BUILT_IN
    for name in BUILT_IN:
        team = catalog.load(name)
        assert team.description
        assert len(catalog.source(name)) < 3000
        assert Team.model_validate_json(team.model_dump_json()) == team


def test_chat_wins_over_the_folder_and_the_folder_over_the_built_ins(catalog, tmp_path):
    (tmp_path / "Solo.TOML").write_text(f'description = "folder"\n{SOLO}')

    assert catalog.load("solo").description == "folder"
    assert catalog.load("solo", {"solo": f'description = "chat"\n{SOLO}'}).description == "chat"


def test_a_team_is_cached_until_it_or_a_team_in_it_changes(catalog, tmp_path):
    (tmp_path / "outer.toml").write_text(naming("desk"))
    (tmp_path / "desk.toml").write_text(SOLO)
    assert catalog.load("outer") is catalog.load("outer")

    (tmp_path / "desk.toml").write_text(f'{SOLO}prompt = "New"')
    assert catalog.load("outer").agents[0].team.agents[0].prompt == "New"

    (tmp_path / "desk.toml").unlink()
    with pytest.raises(TeamError, match=r"outer.toml: agents.inner.team: there is no team desk"):
        catalog.load("outer")


def test_names_forgive_case_and_spaces_and_typos_get_a_suggestion(catalog):
    assert catalog.resolve("  News Room ") == "newsroom"
    assert catalog.resolve("MY team", {"my-team": SOLO}) == "my-team"
    with pytest.raises(TeamError, match=r"Did you mean analysts\?"):
        catalog.load("anaylsts")
    with pytest.raises(TeamError, match="Choose from: analysts"):
        catalog.source("../zzz")


def test_a_file_as_people_type_it(catalog, tmp_path):
    text = 'Pattern\xa0= " Solo"\n[Limits]\n"Model calls" = "5"\n[Agents."My Helper"]\n'
    text += 'Tools = "Web_Search, CRM.Find"\nmodel = " big-model"\nprompt = """\nOne\ntwo\n"""'
    (tmp_path / "typed.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    team = catalog.load("typed")

    (agent,) = team.agents
    assert (team.pattern, team.limits.model_calls, agent.name) == ("solo", 5, "my-helper")
    assert (agent.tools, agent.model, agent.prompt) == (("web_search", "crm.Find"), "Big-Model", "One\ntwo")
    assert catalog.load("typed", {"typed": "\ufeff" + text.replace("\n", "\r\n")}) == team


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", 'pattern: set it to "supervisor"'),
        (f"```toml\n{SOLO}```", "Remove the ``` lines"),
        ("pattern = “solo”", "line 1.*straight quotes"),
        ('pattern = "solo"', "agents: a team has 1 to 12 agents"),
        ('pattern = "solo"\n[[agents]]\nname = "a"', r"agents: put each agent under its own heading"),
        (f'{SOLO}promt = "x"', r"agents.helper.promt: there is no such field. Did you mean prompt\?"),
        (f'{SOLO}tools = ["websarch"]', r"agents.helper.tools: .*Did you mean web_search\?"),
        (f'{SOLO}tools = ["erp.query"]', "agents.helper.tools: there is no tool, MCP server or tools file erp.query"),
        (f"{SOLO}tools = 3", 'agents.helper.tools: it should be a \\["list"\\]'),
        (f'{SOLO}model = "gpt-9"', "agents.helper.model: gpt-9 is not among the operator's models"),
        (f'{PAIR}[supervisor]\nmodel = "gpt-9"', "supervisor.model: gpt-9 is not among"),
        (f'{PAIR}[agents.b.team]\npattern = "solo"\nagents.c.model = "gpt-9"', "agents.b.team.agents.c.model: gpt-9"),
        (f'{SOLO}base_url = "http://example.org"', "agents.helper.base_url: there is no such field"),
        (f'{SOLO}context = "all"', "agents.helper.context: it should be 'filtered' or 'shared'"),
        (f"{SOLO}[limits]\nmodel_calls = 9999", "limits.model_calls: it should be less than or equal to 150"),
        (f"{SOLO}[limits]\nseconds = inf", "limits.seconds: it should be less than"),
        (f"{SOLO}[agents.other]", "agents: a solo team has one agent"),
        (f"{PAIR}[agents.A]", "agents.a: two agents have this name"),
        (f"{PAIR}[agents.supervisor]", "agents.supervisor: rename it"),
        (f'{PAIR}[agents."a|b"]', "rename it: a name has up to 32 letters"),
        (f'{PAIR}reviewer = "c"', "agents.b.reviewer: there is no agent c"),
        (f'{PAIR}reviewer = "b"', "agents.b.reviewer: name a single agent that has no reviewer"),
        (f'{PAIR}needs = "b"', "agents.b.needs: b must be an agent listed above"),
        (naming("bad"), r"agents.inner.team: the teams form a cycle \(bad → bad\)"),
        ("x" * 60_000, "over 50,000 characters"),
    ],
    ids=lambda value: value[-30:],
)
def test_an_invalid_team_names_the_file_the_field_and_the_fix(catalog, text, message):
    with pytest.raises(TeamError, match=rf"^bad\.toml.*{message}"):
        catalog.load("bad", {"bad": text})


def test_cycles_and_deep_nesting_are_refused(catalog):
    with pytest.raises(TeamError, match="a → b → c → a"):
        catalog.load("a", {"a": naming("b"), "b": naming("c"), "c": naming("a")})
    with pytest.raises(TeamError, match="3 teams deep"):
        catalog.load("a", {"a": naming("b"), "b": naming("hierarchy")})


def test_a_damaged_file_loads_or_is_refused_and_never_crashes(catalog):
    rng, refused = random.Random(3), 0
    values = ["1", "true", "[]", "[1]", "{}", '""', '"solo"', "{a = 1}", "[{}]", "2027-01-01", '["a", []]']
    keys = ["agents", "team", "limits", "supervisor", "tools", "model", "needs", "reviewer", "pattern", "team.agents"]
    for _ in range(600):
        lines = catalog.source(rng.choice(BUILT_IN)).splitlines()
        lines[rng.randrange(len(lines))] = rng.choice(["", f"{rng.choice(keys)} = {rng.choice(values)}"])
        try:
            assert catalog.load("mine", {"mine": "\n".join(lines)}).members
        except TeamError as error:
            refused += 1
            assert str(error).startswith("mine.toml")
    assert 100 < refused < 500


def test_the_manual_is_true(catalog):
    page = (Path(__file__).parents[2] / "docs" / "teams.md").read_text(encoding="utf-8")
    examples = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)

    assert [catalog.load("example", {"example": text}).pattern for text in examples] == ["supervisor", "pipeline"]
    fields = {*Team.model_fields, *Agent.model_fields, *Supervisor.model_fields} - {"name", "agents", "limits"}
    assert all(re.search(rf"`(supervisor\.)?{word}`", page) for word in (*fields, *TOOLS, *BUILT_IN))
    for name, field in Limits.model_fields.items():
        assert f"| `{name}` | {field.default:,} | {field.metadata[-1].le:,} |" in page
