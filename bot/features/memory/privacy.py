"""Where notes and pins may be stored from."""

from bot.core.access import NotAllowed


def refuse_in_private_thread(private: bool) -> None:
    if private:
        raise NotAllowed(
            "Nothing was stored. Notes and pins are for the whole channel, and this thread is private. "
            "To share this, do it in the channel or in a public thread."
        )
