"""`/crew set`. It chooses among what the operator defined: nothing here can name an endpoint, a secret or a command."""

from collections.abc import Mapping, Sequence

from agents.errors import CrewError
from bot.core.dialogs import Choice, Field, Form, Response
from bot.core.options import BUDGETS, CHOICES, Budget
from bot.features.budgets import require_binding
from bot.features.commands import databases, people
from bot.features.commands.call import Call, channel_label, one_of

SINGLE = ("model", "progress", "followups", "access")  # Each takes one of a few values.
NAMES = (*SINGLE, "budget", "databases")
SPELLINGS = {"follow-ups": "followups", "follow-up": "followups", "followup": "followups", "budgets": "budget"}
SPELLINGS["database"] = "databases"


def completions(call: Call) -> Sequence[str]:
    match [word.lower() for word in call.words]:
        case []:
            return NAMES
        case ["budget"]:
            return [f"{scope} {amount}" for scope in BUDGETS for amount in ("1m", "$5", "off")]
        case ["databases", *_]:
            return databases.completions(call)
        case [name] if name in NAMES:
            return [*_values(call, name), "default"]
    return "channel", "workspace"


async def change(call: Call) -> Response:
    if not call.words:
        picks = tuple(Choice(name, f"set {name}") for name in NAMES)
        return Response(f"{await summary(call)}\n\nPick what to change.", choices=picks)
    if call.words[0].lower() == "team":
        raise CrewError("Switch the team with `/crew use TEAM`.")
    name = one_of(SPELLINGS.get(call.words[0].lower(), call.words[0]), NAMES, "setting")
    if name == "budget":
        return await _budgets(call)
    if name == "databases":
        return await databases.change(call)
    (_, *words), channel = call.scoped()
    where = channel_label(channel, call.command.channel)
    if not words:
        values = [*_values(call, name), "default"][:25]
        picks = tuple(Choice(value[:75], f"set {name} {value}{'' if channel else ' workspace'}") for value in values)
        return Response(
            f"Pick the {name} for {where}. Now: {await call.display_value(name, _current(call, name))}.", choices=picks
        )
    if name == "access" and (allowed := await people.ids(call, " ".join(words))):
        value = " ".join(allowed)
    else:
        value = one_of(" ".join(words), [*_values(call, name), "default"], f"{name} called")
    await call.change({(channel, name): None if value == "default" else value})
    return Response(
        f"Set {name} to **{await call.display_value(name, value)}** for {where}.{overridden(call, channel, name)}"
    )


async def summary(call: Call) -> str:
    lines = []
    for name in (*SINGLE, *(f"budget {scope}" for scope in BUDGETS)):
        value = await call.display_value(name, _current(call, name))
        value = "the team's own limit" if (name, value) == ("budget turn", "off") else value
        lines.append(f"- {name}: {value} ({call.options.origin(name)})")
    if call.services.databases.names:
        lines.append(f"- databases: {await databases.in_force(call)}")
    return "\n".join(lines)


def overridden(call: Call, channel: str, name: str) -> str:
    if channel or name not in call.options.of_channel:
        return ""
    undo = "use default" if name == "team" else f"set {name} default"
    return f" This channel keeps its own until you say `/crew {undo}`."


async def _budgets(call: Call) -> Response:
    channel = call.command.channel
    if call.command.values is not None:
        try:
            amounts = {scope: _amount(call.command.values.get(scope, "")) for scope in BUDGETS}
            amounts = {s: amount for s, amount in amounts.items() if amount != _current(call, f"budget {s}")}
            await _require_binding(call, amounts)
        except CrewError as error:
            return Response(f"Nothing was changed. {error}", form=_budget_form(call.command.values))
    elif len(call.words) == 1:
        return Response(form=_budget_form({scope: _current(call, f"budget {scope}") for scope in BUDGETS}))
    else:
        scope = one_of({"user": "person"}.get(call.words[1].lower(), call.words[1]), BUDGETS, "budget for")
        words, channel = call.scoped() if len(call.words) > 3 else (call.words, channel)
        if len(words) == 2:
            raise CrewError(f"Give the amount: `/crew set budget {scope} 500k`, `$5`, `off` or `default`.")
        amounts = {scope: _amount("".join(words[2:]))}
        await _require_binding(call, amounts)
    # Spending per person and per workspace is counted across channels, so those budgets apply everywhere.
    channels = {scope: channel if scope in ("channel", "turn") else "" for scope in amounts}
    await call.change({(channels[scope], f"budget {scope}"): amount for scope, amount in amounts.items()})
    lines = [
        f"Set the {'cap per' if scope == 'turn' else 'daily budget per'} {scope} to "
        f"**{amount or 'the default'}** for {channel_label(channels[scope], call.command.channel)}."
        for scope, amount in amounts.items()
    ]
    return Response("\n".join(lines) or "Nothing was changed.")


async def _require_binding(call: Call, amounts: Mapping[str, str | None]) -> None:
    costs = await call.services.model_costs()
    for scope, amount in amounts.items():
        if amount and amount != "off":
            require_binding(call.command.workspace, scope, Budget.parse(amount.replace(" ", "")), costs)


def _amount(text: str) -> str | None:
    text = "".join(text.lower().split())
    return None if text in ("", "default") else "off" if text in ("off", "none") else str(Budget.parse(text))


def _budget_form(values: Mapping[str, str]) -> Form:
    labels = {"person": "A person's day", "channel": "This channel's day", "workspace": "The workspace's day"}
    fields = (Field(s, f"{labels.get(s, 'One turn here')} (500k, $5 or off)", values.get(s, "")) for s in BUDGETS)
    return Form("Budgets", "set budget", tuple(fields))


def _values(call: Call, name: str) -> Sequence[str]:
    return call.services.models if name == "model" else CHOICES[name]


def _current(call: Call, name: str) -> str:
    if name.startswith("budget"):
        return str(call.options.budget(name.split()[1]) or "off")
    value = call.options[name]
    return call.services.models[0] if name == "model" and value not in call.services.models else value
