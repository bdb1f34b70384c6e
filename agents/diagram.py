"""A picture of a team's graph, drawn in the sandbox: LangGraph's own would be rendered by a remote service."""

import itertools
import json
from dataclasses import asdict, dataclass, field, replace

from agents.files import NewFile
from agents.sandbox import Sandbox
from agents.spec import SUPERVISOR, Agent, Team

# `picture` is defined before this as data, so nothing in a team file can become code.
DRAWING = """
import textwrap
import matplotlib.pyplot as plt
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

plt.rcParams["text.parse_math"] = False
WIDE, HIGH, ACROSS, DOWN = 1.75, 0.74, 2.3, 1.15
COLOURS = {"lead": ("#0072b2", "white"), "agent": ("#e3f0f8", "#1f2328"), "reviewer": ("#fcefd2", "#1f2328")}
boxes = picture["boxes"]
width = max(box["column"] for box in boxes) * ACROSS + WIDE
height = max(box["row"] for box in boxes) * DOWN + HIGH
margin = max(0.15, (4.4 - width) / 2)
figure = plt.figure(figsize=(width + 2 * margin, height + 0.8))
axes = figure.add_axes((0, 0, 1, 1), xlim=(-margin, width + margin), ylim=(height + 0.15, -0.65))
axes.axis("off")
axes.text(width / 2, -0.38, picture["title"], ha="center", va="center", size=13, weight="bold")
for box in boxes:
    x, y = box["x"], box["y"] = box["column"] * ACROSS, box["row"] * DOWN
    fill, ink = COLOURS[box["kind"]]
    axes.add_patch(FancyBboxPatch((x, y), WIDE, HIGH, boxstyle="round,pad=0,rounding_size=0.1", fc=fill, ec="#8c959f"))
    detail = textwrap.fill(box["detail"], 24, max_lines=2, placeholder=" …")
    style = dict(ha="center", va="center", color=ink)
    size = min(12, 175 / len(box["name"]))
    axes.text(x + WIDE / 2, y + (0.2 if detail else HIGH / 2), box["name"], size=size, weight="bold", **style)
    axes.text(x + WIDE / 2, y + 0.51, detail, size=8.5, **style)
for start, end, both_ways in picture["arrows"]:
    a, b, bend = boxes[start], boxes[end], 0
    if a["column"] != b["column"]:
        lean = max(-0.3, min(0.3, (b["y"] - a["y"]) / 8))
        ends = (a["x"] + WIDE, a["y"] + HIGH / 2 + lean), (b["x"], b["y"] + HIGH / 2)
    elif not any(box["column"] == a["column"] and a["row"] < box["row"] < b["row"] for box in boxes):
        ends = (a["x"] + WIDE / 2, a["y"] + HIGH), (b["x"] + WIDE / 2, b["y"])
    else:
        ends, bend = ((a["x"], a["y"] + HIGH / 2), (b["x"], b["y"] + HIGH / 2)), 0.2
    axes.add_patch(FancyArrowPatch(*ends, arrowstyle="<|-|>" if both_ways else "-|>", mutation_scale=11,
                                   connectionstyle=f"arc3,rad={bend}", color="#57606a", clip_on=False))
figure.savefig("team.png")
"""


@dataclass
class Box:
    name: str
    detail: str
    kind: str
    column: int
    row: float


@dataclass
class Picture:
    """A tree that grows to the right. Each member takes the next free row."""

    title: str
    boxes: list[Box] = field(default_factory=list)
    arrows: list[tuple[int, int, bool]] = field(default_factory=list)  # From, to, and whether work also comes back.
    rows: int = 0

    def add_team(self, team: Team, column: int, name: str | None = None) -> int:
        """Lay out the team, which is nested if it has a `name`. Returns the box at which work enters."""
        members = list(team.members.values())
        head = None
        if team.pattern == "supervisor":
            rhythm = "decides after every step" if team.supervisor.review else "plans once"
            head = Box(name or SUPERVISOR, f"{SUPERVISOR}, {rhythm}" if name else rhythm, "lead", column, 0)
        elif team.pattern == "tools" and len(members) > 1:
            lead = members.pop(0)
            head = Box(f"{name}: {lead.name}" if name else lead.name, ", ".join(lead.tools), "lead", column, 0)
        elif name:
            head = Box(name, team.pattern, "lead", column, 0)
        placed = [self._add_member(team, agent, column + bool(head)) for agent in members]
        if team.pattern == "pipeline":
            self.arrows += [(one, other, False) for one, other in itertools.pairwise(placed)]
        if team.pattern == "network":
            self.arrows += [(one, other, True) for one, other in itertools.combinations(placed, 2)]
        if not head:
            return placed[0]
        led = placed if team.pattern in ("supervisor", "tools") else placed[:1]
        top = self._add(replace(head, row=(self.boxes[led[0]].row + self.boxes[led[-1]].row) / 2))
        self.arrows += [(top, member, True) for member in led]
        return top

    def _add_member(self, team: Team, agent: Agent, column: int) -> int:
        if agent.team:
            return self.add_team(agent.team, column, agent.name)
        detail = ", ".join(
            [*([agent.graph] if agent.graph else agent.tools), *(f"after {name}" for name in agent.needs)]
        )
        box = self._add(Box(agent.name, detail, "agent", column, self.rows))
        if agent.reviewer:
            detail = ", ".join(["reviews", *team.agent(agent.reviewer).tools])
            self.arrows.append((box, self._add(Box(agent.reviewer, detail, "reviewer", column + 1, self.rows)), True))
        self.rows += 1
        return box

    def _add(self, box: Box) -> int:
        self.boxes.append(box)
        return len(self.boxes) - 1


async def draw(team: Team, sandbox: Sandbox) -> NewFile | None:
    """None when code is off."""
    picture = Picture(team.name if team.name == team.pattern else f"{team.name} ({team.pattern})")
    picture.add_team(team, 0)
    outcome = await sandbox.run(f"import json\npicture = json.loads({json.dumps(asdict(picture))!r})\n{DRAWING}")
    if outcome.error or not outcome.files:
        return None
    alt = f"The {team.name} team, in the {team.pattern} pattern: {', '.join(agent.name for agent in team.everyone())}."
    return NewFile(f"{team.name}.png", outcome.files[0].data, alt)
