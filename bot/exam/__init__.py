"""`threadcrew eval`: measuring a team on questions whose answers are known."""

from bot.exam.sitting import run_exam

__all__ = ["run_exam"]
