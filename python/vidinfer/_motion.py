"""Motion vectors."""

from typing import Literal, NamedTuple, Unpack

from vidinfer._batches import Box, Rows
from vidinfer._errors import OnError
from vidinfer._native import Event
from vidinfer._options import Reading, flags_of
from vidinfer._read import Reader
from vidinfer._sources import Loans, Sources
from vidinfer._tensors import Tensor


class MotionOptions(Reading, total=False):
    """The flags of `vidinfer motion`, with _ for -."""

    block: Literal[16, 8, 4, "auto"]
    search: Literal["pyramid", "diamond", "2x2", "4x4", "16x12"]
    subpel: Literal["integer", "half", "quarter"]
    metric: Literal["sad", "haar"]
    penalty: Literal["none", "low", "normal", "high"]
    cut_threshold: float


class Region(NamedTuple):
    """An area that moves against the camera."""

    box: Box
    velocity: tuple[float, float]
    """Pixels from the earlier frame to the later, with the camera's motion removed."""


class MotionBatch(Rows):
    """Vectors in quarter pixels, as int16 [pair, row, column, 2]. The lists describe each pair's later frame."""

    costs: Tensor
    """uint16 [pair, row, column]."""
    activity: list[float]
    """The fraction of the picture that lies in regions."""
    regions: list[list[Region]]
    """The largest first."""
    cuts: list[bool]
    cut_scores: list[float]
    """From 0, where the earlier frame predicts the later perfectly, to 1, where it is of no help."""
    shifts: list[tuple[float, float] | None]
    """How far the scene moved at the picture's centre, in pixels, rightward and downward. None at a cut."""
    rotations: list[float | None]
    """Clockwise degrees. None at a cut."""
    zooms: list[float | None]
    """Above 1 where things grow. None at a cut."""

    def __init__(self, event: Event, sources: list[str]) -> None:
        super().__init__(event, sources)
        self.costs = Tensor(event["tensors"][1])
        rows = event["value"]
        self.activity = [float(share) for share in rows["activity"]]
        self.regions = [[Region(tuple(box), _pair(velocity)) for box, velocity in row] for row in rows["regions"]]
        self.cuts = rows["cuts"]
        self.cut_scores = [float(score) for score in rows["cut_scores"]]
        self.shifts = [None if shift is None else _pair(shift) for shift in rows["shifts"]]
        self.rotations = [None if degrees is None else float(degrees) for degrees in rows["rotations"]]
        self.zooms = [None if zoom is None else float(zoom) for zoom in rows["zooms"]]


def _pair(numbers: list[float]) -> tuple[float, float]:
    return float(numbers[0]), float(numbers[1])


def motion(paths: Sources, *, on_error: OnError = "raise", **options: Unpack[MotionOptions]) -> Reader[MotionBatch]:
    """Yields the motion from each selected frame to the next, as `read` yields frames."""
    loans = Loans()
    request = {"call": "motion", **loans.describe(paths), "flags": flags_of(options, MotionOptions)}
    return Reader(request, MotionBatch, on_error, loans)
