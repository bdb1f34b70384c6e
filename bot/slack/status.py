"""The native "is thinking…" line under a thread. Slack removes it at each of our posts, and after two minutes."""

import asyncio
import warnings
from contextlib import suppress

from bot.core.messages import Thread
from bot.core.platform import PlatformError, Refused
from bot.slack.api import Api

THINKING = "is thinking…"
DELAY_SECONDS = 0.3  # A quicker answer needs no status, and so makes no call for one.
RENEW_SECONDS = 90
CLEAR_SECONDS = 2  # Shutting down waits this long. A status that stays lapses by itself.


class Status:
    def __init__(self, api: Api) -> None:
        # Its successor, `agents.sessions.setStatus`, works only for an app that is declared as an agent.
        warnings.filterwarnings("ignore", "assistant.threads.setStatus is deprecated")
        self._api = api
        self._removed: dict[str, asyncio.Event] = {}  # By the key of each thread that should show it.

    def posted(self, thread: Thread) -> None:
        if removed := self._removed.get(thread.key):
            removed.set()

    async def show(self, thread: Thread) -> None:
        """Until cancelled, or refused."""
        await asyncio.sleep(DELAY_SECONDS)
        removed = self._removed[thread.key] = asyncio.Event()
        try:
            while await asyncio.shield(setting := asyncio.create_task(self._set(thread, THINKING))):
                with suppress(TimeoutError):
                    async with asyncio.timeout(RENEW_SECONDS):  # Python 3.11's `wait_for` can lose a cancellation.
                        await removed.wait()
                await asyncio.sleep(DELAY_SECONDS)
                removed.clear()
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                async with asyncio.timeout(CLEAR_SECONDS):
                    await setting  # Or it could arrive after the call that clears it.
                    await self._set(thread, "")
            raise
        finally:
            if self._removed.get(thread.key) is removed:
                del self._removed[thread.key]

    async def _set(self, thread: Thread, status: str) -> bool:
        """False if trying again would not help."""
        try:
            await self._api.assistant_threads_setStatus(channel_id=thread.channel, thread_ts=thread.id, status=status)
        except PlatformError as error:
            return not isinstance(error, Refused)
        return True
