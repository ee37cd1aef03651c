import sys
import traceback
import warnings
from itertools import takewhile
from typing import Literal

OnError = Literal["raise", "warn"]


class Error(Exception):
    """A device, a decoder or an input has failed. A wrong option is a ValueError."""


class InputError(Error):
    """One input has failed. A loop that goes on gets the others."""

    def __init__(self, message: str, source: str = "") -> None:
        super().__init__(message)
        self.source = source


class InputWarning(UserWarning):
    """An input was damaged, passed over, or read by a slower route."""


def warn(message: str) -> None:
    callers = (frame.f_globals.get("__package__") for frame, _ in traceback.walk_stack(sys._getframe()))
    warnings.warn(message, InputWarning, stacklevel=1 + len(list(takewhile(lambda package: package == __package__, callers))))


def check_on_error(on_error: OnError) -> None:
    if on_error not in ("raise", "warn"):
        raise ValueError(f"on_error {on_error!r}: want 'raise' or 'warn'")


def handle(error: InputError, on_error: OnError) -> None:
    if on_error == "raise":
        raise error
    warn(str(error))
