"""Shots: the parts of a video between its cuts, dissolves and fades."""

from dataclasses import dataclass
from typing import Literal, Unpack

from vidinfer._errors import OnError
from vidinfer._native import Event
from vidinfer._options import Reading, flags_of
from vidinfer._read import Reader
from vidinfer._sources import Loans, Sources


@dataclass(frozen=True)
class Shot:
    """A line of `vidinfer shots`. Times are in seconds, and `frame`, `time` and `pts` are the first frame's."""

    source: str
    input: int
    """The index of the input in Reader.sources."""
    frame: int
    time: float
    pts: float | None
    end_frame: int
    """The first frame after the shot."""
    end_time: float
    transition: Literal["start", "cut", "dissolve", "fade"]
    """How the shot began."""
    activity: float
    """The fraction of the picture that moves against the camera, on average."""
    camera_motion: float
    """How fast the camera moves the picture, in widths of the picture a second, on average."""
    timecode: str | None = None
    received: float | None = None
    """The Unix time at which a live input's frame arrived."""
    dropped: int = 0
    gap: bool = False


def _shot_of(event: Event, sources: list[str]) -> Shot:
    index, line = event["value"]["input"], event["value"]["line"]
    # JSON does not tell 2.0 from 2.
    for name in ("time", "pts", "end_time", "activity", "camera_motion", "received"):
        if line.get(name) is not None:
            line[name] = float(line[name])
    return Shot(**line | {"source": sources[index], "input": index})


def shots(paths: Sources, *, on_error: OnError = "raise", **options: Unpack[Reading]) -> Reader[Shot]:
    """Yields each input's shots in order. The inputs and options are those of `read`, without those of the tensor."""
    loans = Loans()
    request = {"call": "shots", **loans.describe(paths), "flags": flags_of(options, Reading)}
    return Reader(request, _shot_of, on_error, loans)
