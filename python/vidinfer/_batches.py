"""Tensors of frames, with where each frame came from."""

from vidinfer._native import Event
from vidinfer._tensors import Tensor

Box = tuple[int, int, int, int]


class Rows(Tensor):
    """A tensor whose rows each come from one frame."""

    sources: list[str]
    inputs: list[int]
    """The index of each row's input in Reader.sources."""
    frames: list[int]
    times: list[float]
    """Seconds since each input's first picture."""
    dropped: list[int]
    """How many frames of a live input were lost before each row."""
    gaps: list[bool]
    """True where a live input starts afresh."""

    def __init__(self, event: Event, sources: list[str]) -> None:
        super().__init__(event["tensors"][0])
        rows = event["value"]
        self.inputs = rows["inputs"]
        self.sources = [sources[index] for index in self.inputs]
        self.frames = rows["frames"]
        self.times = [float(time) for time in rows["times"]]
        self.dropped = rows["dropped"]
        self.gaps = rows["gaps"]


class Batch(Rows):
    """A tensor with one row for each frame. Each list has an item for each row."""

    picture_boxes: list[Box]
    """The part of each picture that was used, as x1, y1, x2, y2."""
    tensor_boxes: list[Box]
    """Where each picture box lies in the tensor. Padding surrounds the box, and with fit="crop" the box overhangs."""

    def __init__(self, event: Event, sources: list[str]) -> None:
        super().__init__(event, sources)
        self.picture_boxes = [tuple(box) for box in event["value"]["picture_boxes"]]
        self.tensor_boxes = [tuple(box) for box in event["value"]["tensor_boxes"]]
