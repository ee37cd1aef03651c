"""Readers of batches, clips and descriptions."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Required, Self, TypeVar, Unpack

from vidinfer._batches import Batch
from vidinfer._errors import Error, InputError, OnError, check_on_error, handle, warn
from vidinfer._native import Call, Event, decode_name
from vidinfer._options import SELECTION, Options, Reading, Selection, flags_of
from vidinfer._sources import Loans, Source, Sources

T = TypeVar("T")

# An input as python/native/request.go describes it. Times are in nanoseconds.
Input = dict[str, Any]


def next_event(call: Call, on_error: OnError = "raise") -> Event:
    """Returns the call's next event. Warnings and failures become Python's warnings and exceptions."""
    while True:
        event = call.next()
        match event["kind"]:
            case "warning":
                warn(event["message"])
            case "input failure":
                error = InputError(event["message"], decode_name(event["source"]))
                error.__cause__ = call.loans.raised.pop(error.source, None) if call.loans else None
                handle(error, on_error)
            case "usage error":
                call.stop()
                raise ValueError(event["message"])
            case "failure":
                call.stop()
                raise Error(event["message"])
            case _:
                return event


class Reader(Generic[T]):
    """An iterator that works ahead of its loop, until it ends, is closed or is garbage-collected."""

    sources: list[str]
    """The inputs, with folders and lists expanded."""
    routes: set[str]
    """The routes that the finished inputs took."""

    def __init__(
        self,
        request: dict[str, Any],
        make: Callable[[Event, list[str]], T],
        on_error: OnError = "raise",
        loans: Loans | None = None,
    ) -> None:
        check_on_error(on_error)
        self._call = Call(request, loans)
        self._make = make
        self._on_error = on_error
        self.routes = set()
        self._inputs: list[Input] = self._next_event()["value"]
        self.sources = [decode_name(each["name"]) for each in self._inputs]

    def _next_event(self) -> Event:
        while True:
            event = next_event(self._call, self._on_error)
            if event["kind"] != "route":
                return event
            self.routes.add(event["message"])

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        event = self._next_event()
        if event["kind"] == "end":
            self.close()
            raise StopIteration
        return self._make(event, self.sources)

    def close(self) -> None:
        """Stops the work. Batches stay valid."""
        self._call.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def read(paths: Sources, *, on_error: OnError = "raise", **options: Unpack[Options]) -> Reader[Batch]:
    """Yields the selected frames of files, folders, URLs, @LISTs, bytes or seekable file objects, in batches.

    Frames of different inputs may interleave, and each input's frames stay in order. With layout="ncthw", or a
    processor that chooses frames or makes patches, each batch is one whole input instead.
    With device="cuda" or "cuda:N" the tensors stay on that GPU, and otherwise they are on the host.
    """
    loans = Loans()
    return Reader({"call": "tensors", **loans.describe(paths), "flags": flags_of(options)}, Batch, on_error, loans)


def read_clip(path: Source, *, length: int | None = None, flip: bool = False, **options: Unpack[Options]) -> Batch:
    """Returns some frames of one file as [T, C, H, W], or as `layout` or `processor` says.

    `frames` and `times` come in the order given, with any repeats. `roi` is the crop, and `flip` then mirrors it. With
    `length`, T is exactly `length`, and the last frame is repeated if the selection is shorter. Decoders are kept
    between calls, and many threads may call this at once.
    """
    loans = Loans()
    return single_result(Reader(_clip_request(loans, path, length, flip, options), Batch, loans=loans))


def _clip_request(
    loans: Loans,
    source: Source,
    length: int | None,
    flip: bool,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    rows = 0 if length is None else positive("length", length)
    return {"call": "clip", **loans.describe(source), "flags": flags_of(options), "flip": bool(flip), "length": rows}


class Clip(Selection, total=False):
    """One of the clips of `read_clips`. Its keys mean the same as the arguments of `read_clip`."""

    source: Required[Source]
    roi: Sequence[int] | None
    length: int | None
    flip: bool


def read_clips(
    clips: Iterable[Clip],
    *,
    length: int | None = None,
    flip: bool = False,
    **options: Unpack[Options],
) -> list[Batch]:
    """Returns what `read_clip` would return for each clip.

    Videos are decoded in parallel, and the clips of one video are planned together. A clip's own keys replace the
    call's options of the same names. If any clips fail, the first of them raises InputError.
    """
    loans = Loans()
    reading = {name: value for name, value in options.items() if name in Reading.__annotations__}
    requests = []
    for place, clip in enumerate(clips):
        _check_clip(place, clip)
        own = {name: value for name, value in clip.items() if name in SELECTION or name == "roi"}
        own_length, own_flip = clip.get("length", length), clip.get("flip", flip)
        requests.append(_clip_request(loans, clip["source"], own_length, own_flip, {**reading, **own}))
    shared = flags_of({name: value for name, value in options.items() if name not in SELECTION})
    with Reader({"call": "clips", "clips": requests, "flags": shared}, Batch, loans=loans) as reader:
        return list(reader)


def _check_clip(place: int, clip: Clip) -> None:
    if not isinstance(clip, Mapping) or "source" not in clip:
        raise TypeError(f"clip {place}: want a dict with a source, such as {{'source': 'a.mp4', 'frames': [0, 5]}}")
    unknown = sorted(clip.keys() - Clip.__annotations__.keys())
    if unknown:
        raise TypeError(f"clip {place}: {unknown[0]!r} cannot differ from clip to clip")


def positive(name: str, value: int) -> int:
    if operator.index(value) < 1:
        raise ValueError(f"{name} {value}: want a whole number from 1")
    return operator.index(value)


def single_result(reader: Reader[T]) -> T:
    with reader:
        for result in reader:
            return result
    raise Error("the call was stopped")


@dataclass(frozen=True)
class Info:
    """What an input's headers and first picture say.

    The size is that of the picture after rotation. Headers can be wrong, and 0 means unknown.
    """

    width: int
    height: int
    pixel_aspect: float
    codec: str
    frame_rate: float
    duration: float
    frame_count: int
    live: bool
    exact: bool = False
    """True if frame_count and duration were counted."""
    container: str = ""
    profile: str = ""
    pixel_format: str = ""
    bit_rate: int = 0
    """In bits a second."""
    rotation: int = 0
    """The clockwise degrees that frames are turned by, before any mirroring from left to right."""
    mirrored: bool = False
    color_matrix: str = ""
    color_range: str = ""
    color_transfer: str = ""
    color_primaries: str = ""
    route: str = ""
    """The route that frames take, and why no faster route was taken. `probe` always decodes in software."""


def info_of(event: Event, _: list[str]) -> Info:
    fields = event["value"]
    return Info(**fields | {name: float(fields[name]) for name in ("pixel_aspect", "frame_rate", "duration")})


def probe(
    path: Source,
    *,
    exact: bool = False,
    stream: int | None = None,
    timeout: float | str | None = None,
    insecure: bool = False,
) -> Info:
    """Describes one file. With `exact` its frames are counted, which may read all of it."""
    loans = Loans()
    flags = flags_of({"stream": stream, "timeout": timeout, "insecure": insecure})
    request = {"call": "probe", **loans.describe(path), "flags": flags, "exact": bool(exact)}
    reader = Reader(request, info_of, loans=loans)
    if len(reader.sources) != 1:
        reader.close()
        raise ValueError(f"{path!s} holds {len(reader.sources)} inputs: want one file")
    return single_result(reader)


def takes_clips(flags: list[str]) -> bool:
    """Tells whether `read` would give one batch for each input, because of the layout or the processor."""
    return single_result(Reader({"call": "takes clips", "flags": flags}, lambda event, _: bool(event["value"])))


def expand(names: list[str], flags: list[str]) -> list[Input]:
    """Checks the flags, and expands folders and lists into inputs that can be sent to other processes."""
    with Reader({"call": "inputs", "paths": names, "flags": flags}, info_of) as reader:
        return reader._inputs
