"""What Discord refuses, how fast it lets a bot go, and what it does with a message's text."""

import re
import time

MAX_CONTENT = 2000
MAX_FILE_BYTES = 10 * 1024 * 1024
SUPPRESS_EMBEDS, EPHEMERAL, SILENT = 1 << 2, 1 << 6, 1 << 12

# (calls, seconds) per channel. Discord publishes only the global figure; the others are as commonly observed.
RATES = {"post": (5, 5), "edit": (5, 5), "delete": (5, 1), "react": (1, 0.25), "global": (50, 1)}
RATES["history"] = 5, 5


class Refusal(Exception):
    """An error response. An `invalid` request is the bot's own mistake, and is recorded in `rejected`."""

    def __init__(self, status, code, message, *, invalid=False):
        super().__init__(message)
        self.status, self.code, self.invalid = status, code, invalid


def require(condition, reason):
    if not condition:
        raise Refusal(400, 50035, f"Invalid Form Body: {reason}", invalid=True)


def sized(value, least, most, name):
    require(isinstance(value, str) and least <= len(value.strip()) and len(value) <= most, f"{name}: {least}-{most}")


def check_message(body, files):
    content, rows = body.get("content") or "", body.get("components") or []
    sized(content, 0, MAX_CONTENT, "content")
    sized(str(body.get("nonce", "")), 0, 25, "nonce")
    require(not body.get("flags", 0) & ~(SUPPRESS_EMBEDS | EPHEMERAL | SILENT), "flags")
    if not (content.strip() or rows or files):
        raise Refusal(400, 50006, "Cannot send an empty message", invalid=True)
    require(len(files) <= 10, "at most 10 files")
    for file in files:
        sized(file.alt or "", 0, 1024, "attachment description")
        if len(file.data) > MAX_FILE_BYTES:
            raise Refusal(413, 40005, "Request entity too large", invalid=True)
    require(len(rows) <= 5, "at most 5 rows")
    for row in rows:
        require(row["type"] == 1 and 1 <= len(row["components"]) <= 5, "a row holds 1-5 components")
        require(len(row["components"]) == 1 or all(c["type"] == 2 for c in row["components"]), "a select fills its row")
    ids = [component["custom_id"] for component in components(body)]
    require(len(ids) == len(set(ids)), "custom ids are unique")
    for component in components(body):
        sized(component["custom_id"], 1, 100, "custom_id")
        if component["type"] == 2:
            sized(component["label"], 1, 80, "button label")
            require(component["style"] in (1, 2, 3, 4), "button style")
        else:
            options = component["options"]
            require(1 <= len(options) == len({option["value"] for option in options}) <= 25, "1-25 distinct options")
            for option in options:
                sized(option["label"], 1, 100, "option label")
                sized(option["value"], 1, 100, "option value")


def check_modal(body):
    sized(body["title"], 1, 45, "title")
    sized(body["custom_id"], 1, 100, "custom_id")
    require(1 <= len(body["components"]) <= 5, "a modal holds 1-5 components")
    for label in body["components"]:
        require(label["type"] == 18 and label["component"]["type"] == 4, "a text input sits in a label")
        sized(label["label"], 1, 45, "label")
        sized(label["component"]["custom_id"], 1, 100, "custom_id")
        sized(label["component"].get("value", ""), 0, 4000, "value")


def check_command(command):
    require(re.fullmatch(r"[-_a-z0-9]{1,32}", command["name"]), "command name")
    sized(command["description"], 1, 100, "description")
    options = command.get("options", [])
    require(len(options) == len({option["name"] for option in options}) <= 25, "at most 25 distinct options")
    for option in options:
        check_command(option)


def components(body):
    return [component for row in body.get("components") or [] for component in row["components"]]


def stored_name(filename):
    """Discord keeps little of a file's name."""
    return re.sub(r"[^A-Za-z0-9_.-]", "", filename.replace(" ", "_")) or "unknown"


def _prose(content):
    return re.sub(r"```.*?```|`[^`]*`", "", content, flags=re.DOTALL)


def pings(body):
    parsed = body.get("allowed_mentions", {"parse": ["everyone", "users", "roles"]}).get("parse", [])
    patterns = {"everyone": r"@everyone|@here", "users": r"<@!?\d+>", "roles": r"<@&\d+>"}
    return [ping for kind in parsed for ping in re.findall(patterns[kind], body.get("content") or "")]


def unfurls(content, flags):
    return [] if flags & SUPPRESS_EMBEDS else re.findall(r"(?<!<)https?://[^\s)>]+", _prose(content))


class Windows:
    """Fixed windows, each opened by its first call."""

    def __init__(self):
        self._open = {}

    def take(self, operation, channel=""):
        """Returns the places left, which is negative when there was none, and the seconds until the reset."""
        calls, seconds = RATES[operation]
        now = time.monotonic()
        used, ends = self._open.get((operation, channel), (0, 0))
        if now >= ends:
            used, ends = 0, now + seconds
        self._open[operation, channel] = used + 1, ends
        return calls - used - 1, ends - now
