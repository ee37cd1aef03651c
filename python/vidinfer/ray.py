"""Videos as a Ray Data source."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Unpack

import numpy
import pyarrow
import ray.data
from ray.data.block import BlockMetadata
from ray.data.extensions import ArrowTensorArray

from vidinfer._batches import Batch
from vidinfer._errors import InputError, OnError, check_on_error, handle
from vidinfer._inputs import probe_input, time_range
from vidinfer._native import decode_name, encode_name
from vidinfer._options import Options, Paths, Reading, device_name, dtype_name, flags_of, names_of
from vidinfer._read import Info, Input, Reader, expand, takes_clips

__all__ = ["read_videos"]

_PROBES_AT_ONCE = 16
_DEFAULT_BATCH = 32
# Opening a file costs about as much as decoding this many seconds. Counting the cost bounds a piece of still images.
_MIN_SECONDS = 0.25
# The data rate that is assumed for a file whose headers give no length, such as a still image.
_BYTES_A_SECOND = 500_000

_Tabulate = Callable[[Batch], pyarrow.Table]


def read_videos(
    paths: Paths,
    *,
    num_gpus: float = 0,
    num_cpus: float = 1,
    piece_seconds: float = 120,
    concurrency: int | None = None,
    ray_options: dict[str, Any] | None = None,
    on_error: OnError = "raise",
    **options: Unpack[Options],
) -> ray.data.Dataset:
    """Returns a row for each selected frame, with the columns source, frame, time and tensor.

    Where `vidinfer.read` would give a batch for each video, there is a row for each video instead, with the columns
    source, frames, times and tensor. Patches add grid, grid_times and seconds_per_grid.

    Each task reads about `piece_seconds` of video: several short files, or a part of a long one. It asks Ray for
    `num_gpus` and `num_cpus`, and gives the same rows in the same order each time that it is run. Every node must see
    the files at the same paths. `ray_options` go to `ray.data.read_datasource`. The other options are those of
    `vidinfer.read`.
    """
    check_on_error(on_error)
    if not piece_seconds > 0:
        raise ValueError(f"piece_seconds {piece_seconds}: want a time above 0")
    if device_name(options).startswith("cuda"):
        raise ValueError("Ray's blocks are on the host: give num_gpus, and no device")
    if options.get("jobs") is not None:
        raise ValueError("a task reads one file at a time, so that it can be run again: give concurrency or num_gpus")
    device = options.get("device") or ("auto" if num_gpus else "cpu")
    processor = options.get("processor")
    if processor and os.path.exists(processor):
        options["processor"] = os.path.abspath(processor)  # a worker's current folder is not the driver's
    flags = flags_of({**options, "device": device, "jobs": 1, "batch": options.get("batch") or _DEFAULT_BATCH})
    if dtype_name(options.get("dtype")) in ("bf16", "bfloat16"):
        raise ValueError("Ray's blocks cannot hold bf16")
    is_whole = takes_clips(flags)
    divisible = not is_whole and all(options.get(name) is None for name in ("frames", "times", "count", "limit"))
    inputs = expand(names_of(paths), flags)
    for video in inputs:
        path = decode_name(video["path"])
        if os.path.isfile(path):
            video["path"] = encode_name(os.path.abspath(path))  # a worker's current folder is not the driver's
            video["bytes"] = os.path.getsize(path)
    # A probe needs no processor, whose configs would be read again for each file.
    reading = flags_of({name: value for name, value in options.items() if name in Reading.__annotations__})
    pieces = _plan(_measure(inputs, reading, on_error), piece_seconds, divisible)
    remote = {"num_cpus": num_cpus, "num_gpus": num_gpus, **(ray_options or {})}
    source = _Videos(pieces, flags, on_error, _row_of_video if is_whole else _rows_of_frames)
    dataset: ray.data.Dataset = ray.data.read_datasource(
        source,
        concurrency=concurrency,
        override_num_blocks=max(len(pieces), 1),
        **remote,
    )
    return dataset


def _measure(inputs: list[Input], flags: list[str], on_error: OnError) -> list[tuple[Input, Info]]:
    """Probes the inputs in parallel, and leaves out the inputs that fail."""

    def attempt(video: Input) -> Info | InputError:
        try:
            info = probe_input(video, flags)
        except InputError as error:
            return error
        if info.live:
            source = decode_name(video["name"])
            return InputError(f"{source}: it is live, and a task must be able to read it again", source)
        return info

    measured = []
    pool = ThreadPoolExecutor(_PROBES_AT_ONCE)
    try:
        for video, info in zip(inputs, pool.map(attempt, inputs), strict=True):
            if isinstance(info, InputError):
                handle(info, on_error)
            else:
                measured.append((video, info))
    finally:
        pool.shutdown(cancel_futures=True)
    return measured


def _plan(measured: list[tuple[Input, Info]], piece_seconds: float, divisible: bool) -> list[list[Input]]:
    """Cuts long videos into equal parts. It then gathers parts and short videos into pieces of about equal length."""
    parts = [part for video, info in measured for part in _cut(video, info, piece_seconds, divisible)]
    total = sum(seconds for _, seconds in parts)
    target = total / max(math.ceil(total / piece_seconds), 1)
    pieces: list[list[Input]] = []
    filled = math.inf
    for part, seconds in parts:
        if filled + seconds / 2 > target:
            pieces.append([])
            filled = 0
        pieces[-1].append(part)
        filled += seconds
    return pieces


def _cut(video: Input, info: Info, piece_seconds: float, divisible: bool) -> list[tuple[Input, float]]:
    """Returns the parts of one video, each with its length in seconds."""
    start, end = time_range(video, info)
    if info.duration:
        seconds = (end - start) / 1e9
    elif "bytes" in video:
        seconds = video["bytes"] / _BYTES_A_SECOND
    else:
        seconds = piece_seconds
    seconds = max(seconds, _MIN_SECONDS)
    is_long = end - start > piece_seconds * 1e9
    count = math.ceil(seconds / piece_seconds) if divisible and is_long else 1
    # The first and the last cut are 0, which means no limit, since headers can be wrong about the length.
    cuts = [0, *(start + (end - start) * k // count for k in range(1, count)), 0]
    return [({**video, "part": {"From": cuts[k], "To": cuts[k + 1]}}, seconds / count) for k in range(count)]


class _Videos(ray.data.Datasource):
    def __init__(self, pieces: list[list[Input]], flags: list[str], on_error: OnError, tabulate: _Tabulate) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._pieces, self._flags, self._on_error, self._tabulate = pieces, flags, on_error, tabulate

    def get_name(self) -> str:
        return "Videos"

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: object = None
    ) -> list[ray.data.ReadTask]:
        tasks = []
        for piece in self._pieces:
            sources = tuple(_text(decode_name(video["name"])) for video in piece)
            metadata = BlockMetadata(num_rows=None, size_bytes=None, exec_stats=None, input_files=sources)
            read = partial(_read_piece, piece, self._flags, self._on_error, self._tabulate)
            tasks.append(ray.data.ReadTask(read, metadata, per_task_row_limit=per_task_row_limit))
        return tasks


def _text(source: str) -> str:
    """Arrow's strings are UTF-8, which a file's name need not be."""
    return source.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _read_piece(piece: list[Input], flags: list[str], on_error: OnError, tabulate: _Tabulate) -> Iterator[pyarrow.Table]:
    for video in piece:
        if "bytes" in video:  # if this node lacks the file, fail the task, even with on_error="warn"
            os.stat(decode_name(video["path"]))
    with Reader({"call": "tensors", "inputs": piece, "flags": flags}, Batch, on_error) as reader:
        yield from map(tabulate, reader)


def _rows_of_frames(batch: Batch) -> pyarrow.Table:
    tensors = ArrowTensorArray.from_numpy(numpy.from_dlpack(batch))
    sources = [_text(source) for source in batch.sources]
    return pyarrow.table({"source": sources, "frame": batch.frames, "time": batch.times, "tensor": tensors})


def _row_of_video(clip: Batch) -> pyarrow.Table:
    row: dict[str, Any] = {"source": _text(clip.sources[0]), "frames": clip.frames, "times": clip.times}
    if clip.grid is not None:
        row |= {"grid": clip.grid, "grid_times": clip.grid_times, "seconds_per_grid": clip.seconds_per_grid}
    tensor = ArrowTensorArray.from_numpy(numpy.from_dlpack(clip)[numpy.newaxis])
    return pyarrow.table({name: [value] for name, value in row.items()} | {"tensor": tensor})
