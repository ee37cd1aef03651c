"""An open video, read in any order."""

import math
import operator
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Self, SupportsFloat, SupportsIndex, Unpack

from vidinfer._batches import Batch
from vidinfer._native import Call, Event, Library, library
from vidinfer._options import SELECTION, Options, flags_of
from vidinfer._read import Info, Reader, info_of, next_event, single_result
from vidinfer._sources import Loans, Source

_CLOSED = "the video is closed"
# Times are sent as 64 bits of nanoseconds.
_MAX_SECONDS = 4e9


class Video:
    """A path, a URL, bytes or a seekable file object, with an index of its frames.

    `video[5]`, `video[10:50:2]` and `video[[3, 1, 3]]` each give a Batch, in the order asked for. A read that follows
    the last read goes on from the decoder's position. The options are those of `read`, except those that select frames.
    """

    source: str

    def __init__(self, source: Source, **options: Unpack[Options]) -> None:
        given = {name for name, value in options.items() if value is not None and value is not False}
        selecting = sorted(given & SELECTION)
        if selecting:
            raise ValueError(f"{selecting[0]} does not go with an open video: index it, or call its at()")
        self._loans = Loans()
        request = {"call": "open", **self._loans.describe(source), "flags": flags_of(options)}
        self._close: Any = None
        single_result(Reader(request, self._on_open, loans=self._loans))

    def _on_open(self, event: Event, sources: list[str]) -> None:
        self._number = event["video"]
        self._length = event["value"]
        self.source = sources[0]
        self._close = weakref.finalize(self, _close, library(), self._number, self._loans)

    def _ask(self, request: dict[str, Any]) -> Event:
        call = Call({**request, "video": self._number}, self._loans)
        try:
            event = next_event(call)
        finally:
            call.stop()
        if event["kind"] == "end":
            raise ValueError(_CLOSED)
        return event

    def __len__(self) -> int:
        length: int = self._length
        return length

    def __getitem__(self, key: SupportsIndex | slice | Iterable[SupportsIndex]) -> Batch:
        key = _plain(key)
        if isinstance(key, slice):
            numbers = list(range(self._length)[key])
        elif isinstance(key, tuple):
            raise TypeError("a video has one axis: for several frames, give a list")
        elif isinstance(key, Iterable):
            numbers = [self._number_of(index) for index in key]
        else:
            numbers = [self._number_of(key)]
        if not numbers:
            raise IndexError(f"{self.source}: {key} holds none of its {self._length} frames")
        return Batch(self._ask({"call": "frames", "numbers": numbers}), [self.source])

    def _number_of(self, index: Any) -> int:  # noqa: ANN401
        if isinstance(index, bool):
            raise TypeError("want frame numbers, and not a mask")
        number = operator.index(index)
        if not -self._length <= number < self._length:
            raise IndexError(f"{self.source}: frame {number} is out of range, since there are {self._length} frames")
        return number + self._length if number < 0 else number

    def __iter__(self) -> Iterator[Batch]:
        return (self[number] for number in range(self._length))

    def at(self, times: SupportsFloat | Iterable[SupportsFloat], *, tolerance: float | None = None) -> Batch:
        """Returns the frame that is shown at each time, in seconds since the first frame.

        With a tolerance it returns the nearest frames instead, and raises InputError if any is further away than that.
        """
        times = _plain(times)
        if isinstance(times, Iterable) and not isinstance(times, str):
            asked = [_nanoseconds("time", time) for time in times]
        else:
            asked = [_nanoseconds("time", times)]
        if not asked:
            raise ValueError("want at least one time")
        if tolerance is not None and tolerance < 0:
            raise ValueError(f"tolerance {tolerance}: want seconds from 0")
        # The library takes 0 to mean no tolerance, so a tolerance is at least a nanosecond.
        within = 0 if tolerance is None else max(_nanoseconds("tolerance", min(tolerance, _MAX_SECONDS)), 1)
        return Batch(self._ask({"call": "frames", "times": asked, "tolerance": within}), [self.source])

    @cached_property
    def _stamps(self) -> dict[str, Any]:
        stamps: dict[str, Any] = self._ask({"call": "stamps"})["value"]
        return stamps

    @cached_property
    def times(self) -> list[float]:
        """Each frame's time, in seconds since the first frame."""
        return [float(time) for time in self._stamps["times"]]

    @cached_property
    def pts(self) -> list[float | None]:
        """Each frame's timestamp in its container, in seconds, or None where it has none."""
        return [None if pts is None else float(pts) for pts in self._stamps["pts"]]

    @cached_property
    def keyframes(self) -> list[int]:
        """The keyframes' numbers."""
        return list(self._stamps["keyframes"])

    @cached_property
    def info(self) -> Info:
        """The stream's description, with an exact length."""
        return info_of(self._ask({"call": "describe"}), [])

    def close(self) -> None:
        """Frees the decoder and the file. Batches stay valid, and a file object stays open."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<vidinfer.Video {self.source!r} of {self._length} frames>"

    def __reduce__(self) -> str:
        raise TypeError("an open video cannot be copied or pickled: open it in the process that reads it")


def _close(native: Library, number: int, _lent: Loans) -> None:
    """The finalizer of a video. Its last argument keeps lent objects alive until the video is closed."""
    if native.is_usable():
        native.close(number)


def _plain(value: Any) -> Any:  # noqa: ANN401
    """NumPy's and PyTorch's scalars and arrays become numbers and lists."""
    return value.tolist() if hasattr(value, "tolist") else value


def _nanoseconds(name: str, value: Any) -> int:  # noqa: ANN401
    if isinstance(value, str) or not math.isfinite(value) or abs(value) > _MAX_SECONDS:
        raise ValueError(f"{name} {value!r}: want a number of seconds")
    return round(float(value) * 1e9)
