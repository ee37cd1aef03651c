import sys
import traceback
import warnings
from typing import Literal

OnError = Literal["raise", "warn"]


class Error(Exception):
    """A device, a decoder or an input has failed. A wrong option raises ValueError instead."""


class InputError(Error):
    """One input has failed. The same reader can go on with the other inputs."""

    def __init__(self, message: str, source: str = "") -> None:
        super().__init__(message)
        self.source = source


class InputWarning(UserWarning):
    """An input was damaged, was skipped, or was read by a slower route."""


def warn(message: str) -> None:
    """Warns at the first line of the stack that is outside this package."""
    level = 1
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__package__") != __package__:
            break
        level += 1
    warnings.warn(message, InputWarning, stacklevel=level)


def check_on_error(on_error: OnError) -> None:
    if on_error not in ("raise", "warn"):
        raise ValueError(f"on_error {on_error!r}: want 'raise' or 'warn'")


def handle(error: InputError, on_error: OnError) -> None:
    if on_error == "raise":
        raise error
    warn(str(error))
