"""The binding to the Go library. The library is loaded at its first use, so that a process can fork until then."""

import atexit
import base64
import ctypes
import json
import os
import sys
import threading
import time
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from vidinfer._errors import Error

if TYPE_CHECKING:
    from vidinfer._sources import Loans

Event = dict[str, Any]

_FORKED = (
    "vidinfer was used before this process was forked, and does not survive that. Start workers afresh, as with "
    "DataLoader(..., multiprocessing_context='spawn') or multiprocessing.get_context('spawn'), "
    "or use vidinfer only after the fork"
)


class Library:
    def __init__(self) -> None:
        path = Path(__file__).with_name("lib") / "libvidinfer.so"
        try:
            without_gil, with_gil = ctypes.CDLL(str(path)), ctypes.PyDLL(str(path))
        except OSError as error:
            raise Error(f"{error} (in a checkout, run `make python`)") from None
        handle, flag = ctypes.c_size_t, ctypes.c_int
        self.process = os.getpid()
        self.start = _declare(without_gil.vidinfer_start, handle, ctypes.c_char_p)
        self.next = _declare(without_gil.vidinfer_next, ctypes.c_void_p, handle)
        self.stop = _declare(without_gil.vidinfer_stop, None, handle)
        self.answer = _declare(without_gil.vidinfer_answer, None, handle, ctypes.c_char_p, ctypes.c_size_t, flag)
        self.close = _declare(without_gil.vidinfer_close, None, ctypes.c_int64)
        self.release = _declare(without_gil.vidinfer_release, None, handle)
        self.free = _declare(with_gil.vidinfer_free, None, ctypes.c_void_p)
        self.capsule = _declare(with_gil.vidinfer_capsule, ctypes.py_object, handle, flag, flag, flag)
        self.copy = _declare(without_gil.vidinfer_copy, ctypes.c_void_p, handle, flag)
        self.exit = _declare(without_gil.vidinfer_exit, None)

    def is_usable(self) -> bool:
        """False in a forked child, where the Go runtime has no threads and must not be entered."""
        return self.process == os.getpid()

    def decode(self, text: int) -> Event:
        """Returns the event that the library has written at an address, and frees the text."""
        try:
            event: Event = json.loads(ctypes.string_at(text))
            return event
        finally:
            self.free(text)


def _declare(function: Any, result: type | None, *arguments: type) -> Any:  # noqa: ANN401
    function.restype, function.argtypes = result, arguments
    return function


_loaded: Library | None = None


def library() -> Library:
    global _loaded
    if _loaded is None:
        _loaded = Library()
    if not _loaded.is_usable():
        raise Error(_FORKED)
    return _loaded


def encode_name(name: str | bytes | os.PathLike[str]) -> str:
    """File names cross to Go as base64, since they need not be valid UTF-8."""
    return base64.b64encode(os.fsencode(name)).decode()


def decode_name(text: str) -> str:
    return os.fsdecode(base64.b64decode(text))


class Call:
    """One request, which runs in the library until it is stopped or garbage-collected."""

    def __init__(self, request: dict[str, Any], loans: "Loans | None" = None) -> None:
        self.loans = loans
        self._run = _Run(library(), loans)
        weakref.finalize(self, self._run.stop).atexit = False  # type: ignore[misc]
        self._run.start(json.dumps(request).encode())

    def next(self) -> Event:
        """Returns the next event. While it waits, it reads file objects for the library."""
        while True:
            event = self._wait()
            if event["kind"] != "read":
                return event
            self._read_for_library(*event["value"])

    def _read_for_library(self, key: int, offset: int, size: int) -> None:
        assert self.loans
        answer, raised = b"reading the file object was interrupted", True
        try:
            answer, raised = self.loans.read(key, offset, size), False
        except Exception as error:  # noqa: BLE001 # the library reports it as the input's failure
            answer = f"the file object raised {type(error).__name__}: {error}".encode(errors="replace")
        finally:
            with self._run.lock:
                if not self._run.is_stopping:
                    library().answer(self._run.handle, answer, len(answer), raised)

    def _wait(self) -> Event:
        native, run = library(), self._run
        reading_threads.add(threading.get_ident())
        while not run.is_stopping:
            with run.lock:
                text = None if run.is_stopping else native.next(run.handle)
            if text:
                return native.decode(text)
        if run.is_stopped_by_exit:
            _leave()
        return {"kind": "end"}

    def stop(self) -> None:
        self._run.stop()


class _Run:
    """The part of a call that outlives it until the library has stopped. It keeps the lent objects alive that long."""

    def __init__(self, native: Library, loans: "Loans | None") -> None:
        self._native, self._loans = native, loans
        self.handle = 0
        # The lock guards the handle. It is reentrant, since a signal handler may stop the call that it interrupted.
        self.lock = threading.RLock()
        self.is_stopping = False
        self.is_stopped_by_exit = False

    def start(self, request: bytes) -> None:
        with self.lock:
            # In this order, either _at_exit finds the run, or the run finds that Python is exiting.
            _runs.add(self)
            leave_if_exiting()
            self.handle = self._native.start(request)

    def stop(self) -> None:
        if not self._native.is_usable():
            return
        self.is_stopping = True
        with self.lock:
            handle, self.handle = self.handle, 0
            if handle:
                self._native.stop(handle)
            self._loans = None
        _runs.discard(self)


_runs: set[_Run] = set()
_exiting_thread: int | None = None
# Exit waits for the threads that have read video, for this many seconds at most.
reading_threads: set[int] = set()
_EXIT_GRACE = 1


def _leave() -> NoReturn:
    """Ends a call that Python's exit has stopped. An ordinary end would tell its loop that every frame was read."""
    if threading.get_ident() == _exiting_thread:
        raise Error("the call was stopped, because Python is exiting")
    raise SystemExit  # this ends a thread without a traceback


def leave_if_exiting() -> None:
    """Ends the calling thread if another thread is taking Python through its exit."""
    if _exiting_thread not in (None, threading.get_ident()):
        _leave()


def _at_exit() -> None:
    """Stops the library's work, which must not go on while the process unloads FFmpeg and the drivers."""
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    for run in _runs.copy():
        run.is_stopped_by_exit = True
        run.stop()
    _await_reading_threads()
    if _loaded and _loaded.is_usable():
        _loaded.exit()


def _await_reading_threads() -> None:
    """Gives daemon threads time to end. One that is inside PyTorch when the interpreter ends aborts the process."""
    others = reading_threads - {threading.get_ident()}
    deadline = time.monotonic() + _EXIT_GRACE
    while others & sys._current_frames().keys() and time.monotonic() < deadline:
        time.sleep(0.005)


# Exit handlers run last to first, and weakref registers its handler with the first finalizer. So this finalizer makes
# _at_exit run before open videos are closed, which their threads would otherwise see as an error.
weakref.finalize(Library, lambda: None)
atexit.register(_at_exit)
