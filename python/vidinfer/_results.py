"""What a model found. Each array is made when it is first read, so NumPy is imported only then."""

import ctypes
import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from vidinfer import _native
from vidinfer._tensors import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NUMPY_TYPES = {
    **{f"{kind}{bits}": f"<{kind}{bits // 8}" for kind in "fiu" for bits in (8, 16, 32, 64)},
    "bool": "?",
    "bf16": "<u2",
}


def _array_at(data: bytes, place: dict[str, Any]) -> "NDArray[Any]":
    """Copies an array out of a result's bytes. python/native/arrays.go describes its place."""
    import numpy

    shape = place["shape"]
    elements = numpy.frombuffer(data, _NUMPY_TYPES[place["dtype"]], math.prod(shape), place["offset"])
    if place["dtype"] == "bf16":  # NumPy lacks this type, which is the upper half of a float32
        elements = (elements.astype(numpy.uint32) << 16).view(numpy.float32)
    return elements.reshape(shape).copy()


class Prediction:
    """What one model gave for a picture or a box. Arrays have a row for each detection or class, the best first.

    Coordinates are in the whole picture's pixels. A part that the model never gives is None.
    """

    width: int
    """The whole picture's width."""
    height: int
    labels: list[str]
    then: "list[Prediction] | None"
    """What the second model gave for each box."""

    def __init__(self, fields: dict[str, Any], data: bytes) -> None:
        self._fields, self._data = fields, data
        self.width, self.height, self.labels = fields["width"], fields["height"], fields["labels"]
        self.then = None if fields["then"] is None else [Prediction(each, data) for each in fields["then"]]

    def _array(self, name: str) -> "NDArray[Any]":
        return _array_at(self._data, self._fields[name])

    def _optional_array(self, name: str) -> "NDArray[Any] | None":
        return self._array(name) if self._fields[name] else None

    @cached_property
    def boxes(self) -> "NDArray[Any]":
        """float32 [N, 4]: x1, y1, x2, y2. It has no rows unless the model is a detector."""
        return self._array("boxes")

    @cached_property
    def scores(self) -> "NDArray[Any]":
        """float32 [N], from 0 to 1."""
        return self._array("scores")

    @cached_property
    def classes(self) -> "NDArray[Any]":
        """int64 [N]."""
        return self._array("classes")

    @cached_property
    def tracks(self) -> "NDArray[Any] | None":
        """int64 [N]: each object's number, from 1, within its input."""
        return self._optional_array("tracks")

    @cached_property
    def keypoints(self) -> "NDArray[Any] | None":
        """float32 [N, K, 3]: x, y and a score."""
        return self._optional_array("keypoints")

    @cached_property
    def landmarks(self) -> "NDArray[Any] | None":
        """float32 [N, 5, 2]: the points of each face."""
        return self._optional_array("landmarks")

    @cached_property
    def corners(self) -> "NDArray[Any] | None":
        """float32 [N, 4, 2]: the corners of each rotated box, in order around it."""
        return self._optional_array("corners")

    @cached_property
    def masks(self) -> "NDArray[Any] | None":
        """bool [N, height, width]."""
        import numpy

        if self._fields["masks"] is None:
            return None
        masks = numpy.zeros((len(self._fields["masks"]), self.height, self.width), bool)
        for mask, place in zip(masks, self._fields["masks"], strict=True):
            counts = _array_at(self._data, place)
            is_inside = numpy.arange(len(counts)) % 2 == 1
            columns = is_inside.repeat(counts).reshape(self.width, self.height)
            # Transposing is the slow part, and most of a mask's columns are empty.
            used = columns.any(axis=1)
            mask[:, used] = columns[used].T
        return masks

    @cached_property
    def mask_rles(self) -> list[dict[str, list[int]]] | None:
        """The masks in COCO's uncompressed run-length encoding, which is far smaller than their pixels."""
        if self._fields["masks"] is None:
            return None
        all_counts = (_array_at(self._data, place).tolist() for place in self._fields["masks"])
        return [{"size": [self.height, self.width], "counts": counts} for counts in all_counts]

    @cached_property
    def outputs(self) -> "dict[str, NDArray[Any]]":
        """With head="raw", the model's outputs by name, without the batch axis."""
        return {place["name"]: _array_at(self._data, place) for place in self._fields["outputs"]}

    def _summary(self) -> str:
        return str(self.labels or [place["name"] for place in self._fields["outputs"]])

    def __repr__(self) -> str:
        return f"<vidinfer.Prediction {self._summary()}>"


@dataclass(frozen=True)
class Event:
    """A line of `vidinfer infer --events`. A field that the kind of event lacks is None."""

    source: str
    frame: int
    time: float
    event: Literal["start", "end", "cross", "enter", "exit", "down", "up"]
    track: int | None = None
    label: str | None = None
    box: tuple[float, float, float, float] | None = None
    line: str | None = None
    direction: Literal["forward", "backward"] | None = None
    zone: str | None = None
    dwell: float | None = None
    """The seconds since the track entered the zone that it exits."""
    error: str | None = None
    """Why a live input is down."""
    received: float | None = None


def _event_of(line: dict[str, Any], source: str) -> Event:
    # JSON does not tell 2.0 from 2.
    for name in line.keys() & {"time", "dwell", "received"}:
        line[name] = float(line[name])
    if "box" in line:
        line["box"] = tuple(map(float, line["box"]))
    return Event(**line | {"source": source})


class Result(Prediction):
    """One frame, and what the model found in it. It holds no picture and no device's memory, and can be pickled."""

    source: str
    input: int
    """The index of the input in Reader.sources."""
    frame: int
    time: float
    """Seconds since the input's first picture."""
    pts: float | None
    timecode: str | None
    frames: list[int] | None
    """For a video model, the numbers of the clip's frames. `frame` and `time` are the first one's."""
    inferred: bool
    """False where the gate carried the boxes over from an earlier frame."""
    events: list[Event]
    """The events that this frame has confirmed. They may have happened at earlier frames."""
    events_only: bool
    """True for a result that stands for no frame, and brings the events of a live input that has stopped."""
    received: float | None
    """The Unix time at which a live input's frame arrived."""
    dropped: int
    """How many frames of a live input were lost before this one."""
    gap: bool
    """True where a live input starts afresh."""

    def __init__(self, message: _native.Event, sources: list[str]) -> None:
        fields, block = message["value"], Tensor(message["tensors"][0])
        super().__init__(fields["prediction"], ctypes.string_at(block.address, fields["bytes"]))
        self.input = fields["input"]
        self.source = sources[self.input]
        self.frame = fields["frame"]
        self.time = float(fields["time"])
        self.pts = None if fields["pts"] is None else float(fields["pts"])
        self.timecode = fields.get("timecode")
        self.frames = fields.get("frames")
        self.inferred = fields["inferred"]
        self.events = [_event_of(line, self.source) for line in fields["events"]]
        self.events_only = fields["events_only"]
        self.received = fields.get("received")
        self.dropped = fields.get("dropped", 0)
        self.gap = fields.get("gap", False)

    def __repr__(self) -> str:
        return f"<vidinfer.Result {self.source} frame {self.frame} {self._summary()}>"
