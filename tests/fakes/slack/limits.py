"""Slack's rate limits, as buckets that start full."""

import math
import time

PER_MINUTE = {
    "apps.connections.open": 1,
    "chat.startStream": 20,
    "chat.stopStream": 20,
    "users.list": 20,
    "chat.update": 50,
    "chat.delete": 50,
    "conversations.history": 50,
    "conversations.info": 50,
    "conversations.replies": 50,
    "files.delete": 50,
    "reactions.add": 50,
    "users.conversations": 50,
    "assistant.threads.setStatus": 600,
    "chat.postMessage": 300,  # "Several hundred" across the workspace, beside the limit per channel.
}
OTHERS_PER_MINUTE = 100
# Slack allows bursts and does not publish their size. Here it is a minute's worth, but for these two.
CHANNEL_POST_BURST = 5
CONNECTION_BURST = 10


class Limits:
    def __init__(self):
        self._buckets = {}  # (calls left, when that was so)

    def wait(self, method, channel):
        """0 if the call may go ahead, which spends it; otherwise the Retry-After."""
        per_minute = PER_MINUTE.get(method, OTHERS_PER_MINUTE)
        rules = {method: (per_minute / 60, CONNECTION_BURST if method == "apps.connections.open" else per_minute)}
        if method == "chat.postMessage":
            rules[channel] = (1, CHANNEL_POST_BURST)
        now, levels = time.monotonic(), {}
        for key, (per_second, burst) in rules.items():
            left, then = self._buckets.get(key, (burst, now))
            levels[key] = min(burst, left + (now - then) * per_second)
        if short := [(1 - level) / rules[key][0] for key, level in levels.items() if level < 1]:
            return math.ceil(max(short))
        self._buckets.update({key: (level - 1, now) for key, level in levels.items()})
        return 0
