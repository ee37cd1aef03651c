"""Runs a model on video."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack

from vidinfer import _engines
from vidinfer._errors import OnError
from vidinfer._options import Numbers, Path, TensorOptions, dtype_name, flags_of
from vidinfer._read import Reader
from vidinfer._results import Result
from vidinfer._sources import Loans, Sources

Head = Literal["auto", "yolox", "yolov5", "yolov8", "detr", "boxes", "yunet", "classify", "raw"]
Shapes = Mapping[str, Sequence[float] | Sequence[Sequence[float]]]


class InferOptions(TensorOptions, total=False):
    """The flags of `vidinfer infer`, with _ for -. The options of the tensor override the model's preprocessing."""

    head: Head
    labels: Path | Sequence[str] | None
    """A file of class names, or the names themselves."""
    threshold: float | None
    iou: float | None
    top: int | None
    classes: Iterable[str | int] | str | int | None
    outputs: Iterable[str] | str | None
    clip: int | None
    clip_step: int | None
    kernel: Path | None

    engine: Literal["auto", "onnxruntime", "openvino"]
    engine_device: str
    precision: Any
    """One of "auto", "f32", "f16" and "bf16", or NumPy's or PyTorch's type."""

    tile: bool | int | str
    tile_overlap: float | None
    gate: bool
    max_age: float | str | None
    track: bool
    max_lost: float | str | None
    sure_score: float | None
    no_track_motion: bool

    events: bool
    """The default is True if there are lines or zones."""
    lines: Shapes | None
    """Each line's two ends, by its name."""
    zones: Shapes | None
    """Each polygon's corners, by its name."""

    then: Path | None
    """A second model, which runs on each box. The options that follow are its own."""
    then_head: Head
    then_labels: Path | Sequence[str] | None
    then_threshold: float | None
    then_iou: float | None
    then_top: int | None
    then_classes: Iterable[str | int] | str | int | None
    then_outputs: Iterable[str] | str | None
    then_size: str | int
    then_shorter_side: int
    then_fit: Literal["stretch", "letterbox", "pad", "crop"]
    then_crop_fraction: float
    then_filter: Literal["nearest", "bilinear", "bicubic", "area", "lanczos", "gaussian"]
    then_antialias: bool
    then_dtype: Any
    then_layout: Literal["nchw", "nhwc"]
    then_channels: Literal["rgb", "bgr", "gray"]
    then_scale: Numbers
    then_mean: Numbers
    then_std: Numbers
    then_pad: int
    then_tonemap: Literal["auto", "none"]


def infer(
    paths: Sources,
    model: Path,
    *,
    on_error: OnError = "raise",
    **options: Unpack[InferOptions],
) -> Reader[Result]:
    """Yields what a model finds in each selected frame, or for a video model in each clip.

    The inputs are those of `read`. The model is an ONNX file, an OpenVINO .xml, a folder or "hf:OWNER/REPO". It is
    loaded before this call returns, so give one call all the videos.
    """
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    label_lists = _take_label_lists(given)
    shape_flags = _take_shapes(given, "lines", "--line") + _take_shapes(given, "zones", "--zone")
    if shape_flags:
        given.setdefault("events", True)
    _spell_as_flags(given)
    loans = Loans()
    request = {
        "call": "infer",
        **loans.describe(paths),
        "flags": [f"--model={_path_text('model', model)}", *flags_of(given, InferOptions), *shape_flags],
        "infer": {**label_lists, "engines": _engines.prepare()},
    }
    reader = Reader(request, Result, on_error, loans)
    reader._next_event()  # this waits for the event "loaded", and raises the error of a model that cannot run
    return reader


def _path_text(name: str, path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name}: want a path, and not {type(path).__name__}")
    return os.fsdecode(path)


def _spell_as_flags(given: dict[str, Any]) -> None:
    for name in given.keys() & {"labels", "then", "then_labels", "kernel"}:
        given[name] = _path_text(name, given[name])
    for name in given.keys() & {"precision", "then_dtype"}:
        given[name] = dtype_name(given[name])
    for name in given.keys() & {"max_age", "max_lost"}:
        if not isinstance(given[name], str):
            given[name] = f"{float(given[name]):.9f}"


def _take_label_lists(given: dict[str, Any]) -> dict[str, list[str]]:
    """Removes the labels that were given as names, since their flags take only files."""
    lists = {}
    for name in given.keys() & {"labels", "then_labels"}:
        if isinstance(given[name], str | os.PathLike):
            continue
        labels = given.pop(name)
        is_ordered = isinstance(labels, Iterable) and not isinstance(labels, Mapping | set | frozenset)
        lists[name] = list(labels) if is_ordered else []
        if not lists[name] or not all(isinstance(label, str) for label in lists[name]):
            raise TypeError(f"{name}: want a file, or a list of names in the order of the classes")
    return lists


def _take_shapes(given: dict[str, Any], name: str, flag: str) -> list[str]:
    """Removes lines or zones, and returns a flag for each."""
    shapes = given.pop(name, {})
    if not isinstance(shapes, Mapping):
        raise TypeError(f"{name}: want a dict of names and points, such as {{'door': [(400, 0), (400, 432)]}}")
    return [f"{flag}={key}={','.join(_coordinates(points))}" for key, points in shapes.items()]


def _coordinates(points: Any) -> list[str]:  # noqa: ANN401
    """Flattens points, which may be numbers, pairs or an array."""
    if hasattr(points, "tolist"):
        points = points.tolist()
    if isinstance(points, str) or not isinstance(points, Iterable):
        return [str(points)]
    return [number for point in points for number in _coordinates(point)]
