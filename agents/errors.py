"""Failures that are expected, and whose message is fit to show to anyone."""


class CrewError(Exception):
    """The root. Its message names the cause and what to do, and holds no secret and no trace."""


class TeamError(CrewError):
    """A team is unknown or its file is invalid."""


class ModelError(CrewError):
    """The model service failed, after any retries and the fallback model."""


class FileError(CrewError):
    """A file cannot be fetched or read."""


class LimitReached(CrewError):
    """A cap or a budget ends the run. The team turns this into a partial answer."""
