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
    """A tensor of frames. Each list has an item for each frame.

    The tensor has a row for each frame, unless it is [C, T, H, W] or has a row for each patch.
    """

    picture_boxes: list[Box]
    """The part of each picture that was used, as x1, y1, x2, y2."""
    tensor_boxes: list[Box]
    """Where each picture box lies in the tensor. Padding surrounds the box, and with fit="crop" the box overhangs."""
    grid: tuple[int, int, int] | None = None
    """A clip's length, height and width in patches, or None without patches. transformers calls it video_grid_thw."""
    grid_times: list[float] | None = None
    """The time of each step of the grid, as Qwen3-VL's prompt has them."""
    seconds_per_grid: float | None = None
    """The time that each step of the grid stands for, which is Qwen2.5-VL's second_per_grid_ts."""

    def __init__(self, event: Event, sources: list[str]) -> None:
        super().__init__(event, sources)
        rows = event["value"]
        self.picture_boxes = [tuple(box) for box in rows["picture_boxes"]]
        self.tensor_boxes = [tuple(box) for box in rows["tensor_boxes"]]
        if "grid" in rows:
            self.grid = tuple(rows["grid"])
            self.grid_times = [float(time) for time in rows["grid_times"]]
            self.seconds_per_grid = float(rows["seconds_per_grid"][0])
