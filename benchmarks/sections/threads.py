"""One thread of a thousand lookups: what it stores, and what its late turns cost."""

from statistics import mean, median

from benchmarks import cases
from benchmarks.report import Report, Row, under, within
from benchmarks.stage import OURS, SUBAGENTS, SUPERVISOR, staged

SHORT, LONG = 100, 1000
WINDOW = 20  # Turns around turn 10, and before the last. One turn alone would show where in a summary's cycle it fell.
ABOUT = 1.5
WARM_UP = 20


async def measure():
    seconds, tokens, stored = await _thread(OURS, LONG)
    rows = []
    for peer in (SUPERVISOR, SUBAGENTS):
        *_, theirs = await _thread(peer, SHORT)
        rows.append(Row(f"Stored after {SHORT} turns", "MB", stored[SHORT], theirs[SHORT], peer.name, under(3)))
    late, early = slice(-WINDOW, None), slice(WINDOW)
    rows += [
        Row(f"Stored after {LONG:,} turns", "MB", stored[LONG], stored[SHORT], f"after {SHORT}", within(LONG // SHORT)),
        Row(f"Time of turn {LONG:,}", "ms", median(seconds[late]), median(seconds[early]), "turn 10", within(ABOUT)),
        Row(f"Prompt tokens of turn {LONG:,}", "", mean(tokens[late]), mean(tokens[early]), "turn 10", within(ABOUT)),
    ]
    return Report(rows)


async def _thread(contender, turns):
    """Each turn's seconds and prompt tokens, summaries included, and the megabytes stored at the two marks."""
    thread, seconds, tokens, stored = None, [], [], {}
    async with staged(contender) as stage:
        for number in range(WARM_UP):  # Or the early turns would be slow for another reason, which would hide growth.
            await stage.time(cases.district(LONG + 1 + number))
        stage.model.requests.clear()
        for number in range(1, turns + 1):
            timed = await stage.time(cases.district(number), thread=thread)
            thread = timed.thread
            seconds.append(timed.seconds)
            tokens.append(sum(request.input_tokens for request in stage.model.requests))
            stage.model.requests.clear()
            if number in (SHORT, LONG):
                stored[number] = sum(path.stat().st_size for path in stage.folder.rglob("*.db*")) / 1e6
    return seconds, tokens, stored
