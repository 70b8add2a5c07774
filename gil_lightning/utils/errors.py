"""The errors that the command line prints without a traceback."""

GPU_FAILED = "Training on the GPU failed. "  # how such a message begins


class UserError(ValueError):
    """A bad setting or file. The message names it and says what is allowed. Exit status 2."""


class Stopped(BaseException):
    """A signal asked for a stop, and the work so far is saved."""

    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file'} cannot be used: {error.strerror}."
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"


def installing(extra: str) -> str:
    """How to install one of our extras. It names no package, since PyPI has none of ours."""
    return f'pip install ".[{extra}]" in the checkout'
