"""The binding to the Go library. The library is loaded at its first use, so that a process can fork until then."""

import atexit
import base64
import ctypes
import json
import os
import threading
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
        self.capsule = _declare(with_gil.vidinfer_capsule, ctypes.py_object, handle, flag, flag)
        self._exit = _declare(without_gil.vidinfer_exit, None)
        atexit.register(self._at_exit)

    def is_usable(self) -> bool:
        """False in a forked child, where the Go runtime has no threads and must not be entered."""
        return self.process == os.getpid()

    def _at_exit(self) -> None:
        if self.is_usable():
            self._exit()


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
        native = library()
        self.loans = loans
        self._handle = native.start(json.dumps(request).encode())
        # The lock is reentrant, since a signal handler may stop the call that it interrupted.
        self._lock = threading.RLock()
        self._stopping = threading.Event()
        self._stop = weakref.finalize(self, _stop, native, self._handle, self._lock, self._stopping, loans)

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
            with self._lock:
                if not self._stopping.is_set():
                    library().answer(self._handle, answer, len(answer), raised)

    def _wait(self) -> Event:
        native = library()
        while not self._stopping.is_set():
            with self._lock:
                text = None if self._stopping.is_set() else native.next(self._handle)
            if text:
                try:
                    event: Event = json.loads(ctypes.string_at(text))
                    return event
                finally:
                    native.free(text)
        return {"kind": "end"}

    def stop(self) -> None:
        self._stop()


def _stop(native: Library, handle: int, lock: "threading.RLock", stopping: threading.Event, _lent: object) -> None:
    """The finalizer of a call. Its last argument keeps lent objects alive until the library has stopped."""
    if native.is_usable():
        stopping.set()
        with lock:
            native.stop(handle)
