"""Keyword arguments, which become the command's flags."""

import io
import numbers
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal, TypedDict

from vidinfer._native import encode_name

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]
Numbers = float | Sequence[float]


class Selection(TypedDict, total=False):
    start: float | str | None
    end: float | str | None
    every: int | None
    fps: float | Fraction | str | None
    frames: Iterable[int] | str | None
    times: Iterable[float] | str | None
    tolerance: float | str | None
    count: int | None
    keyframes: bool
    limit: int | None


SELECTION = frozenset(Selection.__annotations__)


class Reading(Selection, total=False):
    """The options of every call that reads video."""

    stream: int | None
    roi: Sequence[int] | None
    fields: Literal["weave", "first"]
    matrix: Literal["bt601", "bt709", "bt2020"]
    range: Literal["limited", "full"]
    live: bool | None
    timeout: float | str
    rtsp_transport: Literal["tcp", "udp"]
    insecure: bool
    decode: str
    device: Any
    jobs: int | None
    batch: int | None
    strict: bool
    raw: str
    pitch: int
    plane_rows: int
    frame_bytes: int
    frame_rate: float | Fraction | str
    transfer: Literal["sdr", "pq", "hlg"]
    bayer: Literal["rggb", "bggr", "grbg", "gbrg"]
    black_level: int
    white_level: int
    white_balance: Sequence[float]


class TensorOptions(Reading, total=False):
    """The options that describe a tensor. Give width and height, or size."""

    width: int
    height: int
    size: str | int
    """Text such as "640x360", or one number for a square."""
    shorter_side: int
    fit: Literal["stretch", "letterbox", "pad", "crop"]
    crop_fraction: float
    filter: Literal["nearest", "bilinear", "bicubic", "area", "lanczos", "gaussian"]
    antialias: bool
    dtype: Any
    """One of "u8", "f16", "bf16" and "f32", or NumPy's or PyTorch's type."""
    layout: Literal["nchw", "nhwc", "ncthw"]
    channels: Literal["rgb", "bgr", "gray"]
    scale: Numbers
    mean: Numbers
    std: Numbers
    pad: int
    tonemap: Literal["auto", "none"]


class Options(TensorOptions, total=False):
    """The flags of `vidinfer tensor`, with _ for -. None means the default."""

    processor: Path | None
    """A model's folder, or "hf:OWNER/REPO". Its transformers or timm configs give the defaults of the other options."""
    min_pixels: int
    max_pixels: int


def flags_of(options: Mapping[str, Any], known: type = Options) -> list[str]:
    """Writes keyword arguments as the command's flags. `known` is the TypedDict of the keywords that are allowed."""
    unknown = sorted(options.keys() - known.__annotations__.keys())
    if unknown:
        raise TypeError(f"unknown option {unknown[0]!r}")
    given = {name: value for name, value in options.items() if value is not None}
    _merge_size(given)
    if not isinstance(given.get("processor", ""), str | os.PathLike):
        raise TypeError('processor is a folder or "hf:OWNER/REPO": save a processor of transformers with save_pretrained')
    if "dtype" in given:
        given["dtype"] = dtype_name(given["dtype"])
    torch = sys.modules.get("torch")
    if device_name(given) == "cuda" and torch and torch.cuda.is_initialized():
        given["device"] = f"cuda:{torch.cuda.current_device()}"
    for name in given.keys() & {"start", "end", "timeout", "tolerance"}:
        if not isinstance(given[name], str):
            given[name] = f"{float(given[name]):.9f}"
    return [f"--{name.replace('_', '-')}={_text(value)}" for name, value in given.items()]


def _merge_size(given: dict[str, Any]) -> None:
    """Replaces width and height with size."""
    # A pair is refused, since libraries differ on which side comes first.
    if not isinstance(given.get("size", ""), str | numbers.Integral):
        raise ValueError('size is text, such as "224x128", or one side of a square: for a pair, give width and height')
    width, height = given.pop("width", None), given.pop("height", None)
    if width is None and height is None:
        return
    if width is None or height is None or "size" in given:
        raise ValueError("give both width and height, or size")
    given["size"] = f"{width}x{height}"


def dtype_name(dtype: object) -> str:
    """Names a type that was given as text, or as a NumPy or PyTorch type."""
    return getattr(dtype, "__name__", str(dtype)).removeprefix("torch.").lower()


def device_name(options: Mapping[str, Any]) -> str:
    """Names the device, which may have been given as text or as a torch.device."""
    return str(options.get("device") or "auto").lower()


def _text(value: Any) -> str:  # noqa: ANN401
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if hasattr(value, "tolist") and not isinstance(value, type):  # an array or a scalar of NumPy or PyTorch
        value = value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_text, value))
    return str(value)


def names_of(paths: Paths) -> list[str]:
    """Checks one path or several, and encodes them for a request."""
    if isinstance(paths, io.IOBase):
        raise TypeError("want paths or URLs, and not an open file: for a list of inputs, put @ before its name")
    if isinstance(paths, str | bytes | os.PathLike):
        paths = [paths]
    names = [os.fsencode(path) for path in paths]
    if not all(names):
        raise ValueError("a path is empty")
    if any(b"\0" in name for name in names):
        raise ValueError("a path holds a null byte: want a video's path or URL, and not its contents")
    return [encode_name(name) for name in names]
