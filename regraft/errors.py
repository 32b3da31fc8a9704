"""The errors that reach a user. Each names its cause and its fix, and carries an exit code."""


class RegraftError(Exception):
    """The command failed."""

    exit_code = 1


class InputError(RegraftError):
    """A flag, file, key or model name is wrong."""

    exit_code = 2


class Stopped(RegraftError):
    """The run cannot go on now, and `regraft resume` can pick it up later."""

    exit_code = 3


class NoGain(RegraftError):
    """The run has finished, without the gain that the user asked for."""

    exit_code = 4


class Outage(Stopped):
    """A provider or a sandbox is down. This is never the agent's fault, so never a score."""


class TooManyUnscored(Stopped):
    """So many tasks could not be scored that a score from the rest would mislead."""

    advice = (
        "A resume tries those tasks again, and takes a mended --scorer or another --judge-model."
    )


class OutOfBudget(Stopped):
    """A cap on money, tokens or time leaves no room for the next piece of work."""

    def __init__(self, cap: str, message: str | None = None) -> None:
        super().__init__(message or f"The {cap.replace('_', ' ')} is used up.")
        self.cap = cap
        self.flag = f"--{cap.replace('_', '-')}"  # that raises it
