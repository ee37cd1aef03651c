import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar, Unpack

from vidinfer._errors import Error, InputError, OnError, check_on_error, handle, warn
from vidinfer._native import Call, Event, decode_name
from vidinfer._options import MotionOptions, Options, Path, Paths, flags_of, names_of
from vidinfer._tensors import Batch, MotionBatch

T = TypeVar("T")

# An input as python/native/request.go describes it. Times are in nanoseconds.
Input = dict[str, Any]


class Reader(Generic[T]):
    """An iterator that works ahead of its loop, until it ends, is closed or is collected."""

    sources: list[str]
    """The inputs, with folders and lists expanded."""
    routes: set[str]
    """The ways that the finished inputs took."""

    def __init__(self, request: dict[str, Any], make: Callable[[Event, list[str]], T], on_error: OnError = "raise") -> None:
        check_on_error(on_error)
        self._call, self._make, self._on_error = Call(request), make, on_error
        self.routes = set()
        self._inputs: list[Input] = self._next_event()["value"]
        self.sources = [decode_name(each["name"]) for each in self._inputs]

    def _next_event(self) -> Event:
        while True:
            event = self._call.next()
            match event["kind"]:
                case "route":
                    self.routes.add(event["message"])
                case "warning":
                    warn(event["message"])
                case "input failure":
                    handle(InputError(event["message"], decode_name(event["source"])), self._on_error)
                case "wrong call" | "failure":
                    self.close()
                    raise (Error if event["kind"] == "failure" else ValueError)(event["message"])
                case _:
                    return event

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


def read(paths: Paths, *, on_error: OnError = "raise", **options: Unpack[Options]) -> Reader[Batch]:
    """Yields the selected frames of files, folders, URLs or @LISTs, in batches. Inputs interleave, each in its own order.

    With device="cuda" or "cuda:N" the tensors stay on that GPU, and otherwise they are on the host.
    """
    return Reader({"call": "tensors", "paths": names_of(paths), "flags": flags_of(options)}, Batch, on_error)


def motion(paths: Paths, *, on_error: OnError = "raise", **options: Unpack[MotionOptions]) -> Reader[MotionBatch]:
    """Yields the motion from each selected frame to the next, as `read` yields frames."""
    return Reader({"call": "motion", "paths": names_of(paths), "flags": flags_of(options, MotionOptions)}, MotionBatch, on_error)


def read_clip(path: Path, *, length: int | None = None, flip: bool = False, **options: Unpack[Options]) -> Batch:
    """Returns some frames of one file as [T, C, H, W]. Decoders are kept between calls, which may come from many threads.

    `frames` come in the order given, with any repeats. `roi` is the crop, and `flip` then mirrors it. With `length`, T is
    just that: the last frame is repeated where the selection has fewer.
    """
    request = {"call": "clip", "paths": names_of(path), "flags": flags_of(options), "flip": bool(flip)}
    return only(Reader({**request, "length": 0 if length is None else positive("length", length)}, Batch))


def positive(name: str, value: int) -> int:
    if operator.index(value) < 1:
        raise ValueError(f"{name} {value}: want a whole number from 1")
    return operator.index(value)


def only(reader: Reader[T]) -> T:
    with reader:
        for result in reader:
            return result
    raise Error("the call was stopped")


@dataclass(frozen=True)
class Info:
    """What an input's headers and first picture say. The size is as shown. Headers can be wrong, and 0 is unknown."""

    width: int
    height: int
    pixel_aspect: float
    codec: str
    frame_rate: float
    duration: float
    frame_count: int
    live: bool


def _info(event: Event, _: list[str]) -> Info:
    fields = event["value"]
    return Info(**fields | {name: float(fields[name]) for name in ("pixel_aspect", "frame_rate", "duration")})


def probe(path: Path, *, stream: int | None = None, timeout: float | str | None = None, insecure: bool = False) -> Info:
    """Describes one file."""
    flags = flags_of({"stream": stream, "timeout": timeout, "insecure": insecure})
    reader = Reader({"call": "probe", "paths": names_of(path), "flags": flags}, _info)
    if len(reader.sources) != 1:
        reader.close()
        raise ValueError(f"{path} holds {len(reader.sources)} inputs: want one file")
    return only(reader)


def expand(names: list[str], flags: list[str]) -> list[Input]:
    """Checks the flags, and gives inputs that can be sent to other processes."""
    with Reader({"call": "inputs", "paths": names, "flags": flags}, _info) as reader:
        return reader._inputs


def unselected(flags: list[str]) -> list[str]:
    return [flag for flag in flags if not flag.startswith(("--every=", "--fps=", "--frames=", "--count=", "--keyframes=", "--roi="))]


def probe_input(each: Input, flags: list[str]) -> Info:
    if "error" in each:
        source = decode_name(each["name"])
        raise InputError(f"{source}: {each['error']}", source)
    return only(Reader({"call": "probe", "inputs": [{"path": each["path"], "name": each["name"]}], "flags": unselected(flags)}, _info))


def window(each: Input, info: Info) -> tuple[int, int]:
    """Gives the nanoseconds that an input's selection lies between, as far as its headers tell."""
    duration = round(info.duration * 1e9)
    return each["start"], max(min(each["end"] or duration, duration or each["end"]), each["start"])
