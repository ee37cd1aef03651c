"""Motion vectors."""

from typing import Literal, Unpack

from vidinfer._batches import Rows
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


class MotionBatch(Rows):
    """Vectors in quarter pixels, as int16 [pair, row, column, 2]. The lists describe each pair's later frame."""

    costs: Tensor
    """uint16 [pair, row, column]."""
    activity: list[float]
    cuts: list[bool]

    def __init__(self, event: Event, sources: list[str]) -> None:
        super().__init__(event, sources)
        self.costs = Tensor(event["tensors"][1])
        self.cuts = event["value"]["cuts"]
        self.activity = [float(share) for share in event["value"]["activity"]]


def motion(paths: Sources, *, on_error: OnError = "raise", **options: Unpack[MotionOptions]) -> Reader[MotionBatch]:
    """Yields the motion from each selected frame to the next, as `read` yields frames."""
    loans = Loans()
    request = {"call": "motion", **loans.describe(paths), "flags": flags_of(options, MotionOptions)}
    return Reader(request, MotionBatch, on_error, loans)
