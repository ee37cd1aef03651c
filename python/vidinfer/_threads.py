"""Threads that work ahead of a loop."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from vidinfer._native import reading_threads

T = TypeVar("T")


class Pool:
    """Runs functions in order, on daemon threads.

    A ThreadPoolExecutor refuses work once the main thread has ended, which would break the loop of any other thread.
    """

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._is_closed = False
        for _ in range(threads):
            threading.Thread(target=self._work, name="vidinfer", daemon=True).start()

    def submit(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        reading_threads.add(threading.get_ident())
        future: Future[T] = Future()
        self._tasks.put((future, partial(function, *arguments)))
        return future

    def close(self) -> None:
        """Abandons the functions that have not started, and does not wait for the others."""
        self._is_closed = True
        for _ in range(self._threads):
            self._tasks.put(None)

    def _work(self) -> None:
        while self._run_next():
            reading_threads.discard(threading.get_ident())  # exit need not wait for an idle thread

    def _run_next(self) -> bool:
        """A function of its own, so that an idle thread does not keep its last result alive."""
        task = self._tasks.get()
        if task is None or self._is_closed:
            return False
        future, function = task
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001 # the loop raises it, also if it is Python's exit
            future.set_exception(error)
        return True
