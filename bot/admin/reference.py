"""The settings reference: `python -m bot.admin.reference > docs/settings.md`."""

from typing import Any

from agents.models import DEFAULT_MODEL
from bot.settings import Settings

# Each heading begins at the field that is named here.
SECTIONS = {
    "openai_api_key": "Model",
    "tavily_api_key": "Search",
    "slack_bot_token": "Slack",
    "discord_token": "Discord",
    "threadcrew_admins": "People and teams",
    "threadcrew_max_file_mb": "Files and code",
    "threadcrew_data_dir": "Storage and recovery",
    "threadcrew_health_host": "Health and logs",
}
DEFAULTS_IN_WORDS = {
    "threadcrew_model": f"`{DEFAULT_MODEL}` on OpenAI",
    "threadcrew_data_dir": "`~/.local/share/threadcrew` on Linux",
}
HEADER = "| Variable | Default | Meaning |\n|---|---|---|"
OPENING = """\
<!-- Generated from bot/settings.py by `python -m bot.admin.reference > docs/settings.md`. -->

# Settings

Threadcrew reads its settings at start-up, from the environment and from `.env` in the working folder. The environment
wins. `threadcrew setup` writes the usual ones, and `threadcrew doctor` checks them and points out misspelt names.

| In `.env` | Read as |
|---|---|
| `NAME=value`, `export NAME = "value"` | `value`. Outer spaces and quotes are dropped, and an address's last `/` |
| `NAME=` | Not set |
| `NAME=a#b$c` | `a#b$c`. A `#` begins a comment only after a space |
| `NAME=${OTHER}/x` | With the value of `OTHER` put in, if that is set. Otherwise as written |
| `NAME='a #b ${c}'` | As written |
| `NAME=one, two three` | Three items, where the setting is a list |

The file is UTF-8, with any line ends. A line that cannot be read is an error that gives its number. Docker Compose
reads the file by its own rules, so there a value with `$` needs single quotes."""
TRACING = f"""\
## Tracing

LangSmith's own variables work in the environment and in `.env`. With tracing on, prompts, answers and tool results
are sent to LangSmith.

{HEADER}
| `LANGSMITH_TRACING` | | `true`, in lower case, turns tracing on. |
| `LANGSMITH_API_KEY` | | LangSmith's key. |
| `LANGSMITH_PROJECT` | `default` | The project that receives the traces. |
| `LANGSMITH_ENDPOINT` | `https://api.smith.langchain.com` | Another region, or your own server. |"""


def reference() -> str:
    lines = [OPENING]
    for name, field in Settings.model_fields.items():
        if name in SECTIONS:
            lines.append(f"\n## {SECTIONS[name]}\n\n{HEADER}")
        lines.append(
            f"| `{name.upper()}` | {DEFAULTS_IN_WORDS.get(name) or _spell(field.default)} | {field.description} |"
        )
    return "\n".join([*lines, "", TRACING])


def _spell(default: Any) -> str:
    if isinstance(default, tuple):
        return ", ".join(map(_spell, default))
    return "" if default is None else f"`{str(default).lower() if isinstance(default, bool) else default}`"


if __name__ == "__main__":
    print(reference())
