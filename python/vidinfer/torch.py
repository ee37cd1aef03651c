"""Random clips for training with PyTorch."""

import math
import random
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from typing import TypedDict, Unpack

import torch
from torch.utils.data import IterableDataset, get_worker_info

from vidinfer._errors import InputError, OnError, check_on_error, handle
from vidinfer._options import Options, Paths, flags_of, names_of
from vidinfer._read import Info, Input, Reader, expand, only, positive, probe_input, window
from vidinfer._tensors import Batch

__all__ = ["ClipDataset", "Sample"]

# As many as a large GPU has decoding engines, and one more.
_CUDA_JOBS = 8


class Sample(TypedDict):
    """A clip, and where it came from. The default collation stacks these."""

    video: torch.Tensor
    source: str
    input: int
    """The video's place among the expanded paths."""
    frames: torch.Tensor
    times: torch.Tensor
    roi: torch.Tensor
    flip: bool


class ClipDataset(IterableDataset[Sample]):
    """Clips of `length` frames as [T, C, H, W], each from a random time, and spaced by `every` or `fps`.

    An epoch has `clips_per_video` of each video, shuffled, and shared out among ranks and loader workers. The seed and
    the epoch decide every clip, whatever the numbers of those. `crop_area` is the least and the most of the picture
    that a random crop keeps, `crop_ratio` bounds its shape, and `flip` is the chance of a mirror. `drop_last` gives
    every rank as many clips. `jobs` clips are read at once. The other options are those of `vidinfer.read`.
    """

    def __init__(
        self,
        paths: Paths,
        *,
        length: int,
        clips_per_video: int = 1,
        crop_area: tuple[float, float] | None = None,
        crop_ratio: tuple[float, float] = (3 / 4, 4 / 3),
        flip: float = 0,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        on_error: OnError = "raise",
        **options: Unpack[Options],
    ) -> None:
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        self._rank = rank if rank is not None else torch.distributed.get_rank() if distributed else 0
        self._world_size = world_size if world_size is not None else torch.distributed.get_world_size() if distributed else 1
        check_on_error(on_error)
        if not 0 <= self._rank < self._world_size:
            raise ValueError(f"rank {self._rank} is not in a world of {self._world_size}")
        if not 0 <= flip <= 1 or not 0 < crop_ratio[0] <= crop_ratio[1] or crop_area and not 0 < crop_area[0] <= crop_area[1] <= 1:
            raise ValueError("want flip from 0 to 1, crop_area rising from above 0 to at most 1, and crop_ratio rising")
        if unsuited := [name for name in ("frames", "limit", "batch") if options.get(name) is not None]:
            raise ValueError(f"{unsuited[0]} does not go with random clips: give length, and every, fps or count")
        # The library is not loaded here, so that a loader may still fork its workers.
        self._names, self._flags, self._options = names_of(paths), flags_of(options), options
        self._length, self._clips_per_video = positive("length", length), positive("clips_per_video", clips_per_video)
        self._crop_area, self._crop_ratio, self._flip = crop_area, crop_ratio, flip
        self._shuffle, self._seed, self._drop_last, self._on_error = shuffle, seed, drop_last, on_error
        # Shared, so that persistent workers see each epoch.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()
        self._infos: dict[str, Info] = {}

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next loop's order and clips. Call it on every rank."""
        self._epoch.fill_(epoch)

    def __iter__(self) -> Iterator[Sample]:
        inputs, seed = expand(self._names, self._flags), f"{self._seed} {int(self._epoch)}"
        order = list(range(len(inputs) * self._clips_per_video))
        if self._shuffle:
            random.Random(seed).shuffle(order)
        if self._drop_last:
            del order[len(order) - len(order) % self._world_size :]
        order = order[self._rank :: self._world_size]
        if worker := get_worker_info():
            order = order[worker.id :: worker.num_workers]

        jobs = self._options.get("jobs") or (_CUDA_JOBS if str(self._options.get("device")).startswith("cuda") else 1)
        ahead: deque[Future[tuple[Batch, int, bool]]] = deque()
        with ThreadPoolExecutor(jobs) as pool:
            for clip in order:
                ahead.append(pool.submit(self._read, inputs, clip // self._clips_per_video, random.Random(f"{seed} {clip}")))
                if len(ahead) > jobs:
                    yield from self._sample(ahead.popleft())
            while ahead:
                yield from self._sample(ahead.popleft())

    def _sample(self, reading: Future[tuple[Batch, int, bool]]) -> Iterator[Sample]:
        try:
            clip, index, flip = reading.result()
        except InputError as error:
            handle(error, self._on_error)
            return
        roi = torch.tensor(clip.picture_boxes[0])
        # It is taken on the loop's thread, whose stream is the consumer's.
        video, times = torch.from_dlpack(clip), torch.tensor(clip.times, dtype=torch.float64)
        yield Sample(video=video, source=clip.sources[0], input=index, frames=torch.tensor(clip.frames), times=times, roi=roi, flip=flip)

    def _read(self, inputs: list[Input], index: int, chance: random.Random) -> tuple[Batch, int, bool]:
        each = inputs[index]
        if each["path"] not in self._infos or "error" in each:
            self._infos[each["path"]] = probe_input(each, self._flags)
        info = self._infos[each["path"]]
        start, end = window(each, info)
        if not self._options.get("count") and not self._options.get("keyframes"):
            start += chance.randrange(max(end - start - self._span(info), 1))
        flip = chance.random() < self._flip
        own = {**each, "start": start, "roi": self._crop(each["roi"], info, chance)}
        return (
            only(Reader({"call": "clip", "inputs": [own], "flags": self._flags, "length": self._length, "flip": flip}, Batch)),
            index,
            flip,
        )

    def _span(self, info: Info) -> int:
        """The nanoseconds that a clip needs, from just after the frame before it."""
        frame, fps = 1 / (info.frame_rate or 25), self._options.get("fps")
        step = max(float(1 / Fraction(fps)), frame) if fps else frame * (self._options.get("every") or 1)
        return math.ceil(((self._length - 1) * step + frame) * 1e9)

    def _crop(self, roi: list[int], info: Info, chance: random.Random) -> list[int]:
        if self._crop_area is None:
            return roi
        left, top, right, bottom = roi if any(roi) else (0, 0, info.width, info.height)
        left, top = max(left, 0), max(top, 0)
        width, height = min(right, info.width) - left, min(bottom, info.height) - top
        if min(width, height) < 1:
            return roi  # reading it says what is wrong
        area = width * height * chance.uniform(*self._crop_area)
        ratio = math.exp(chance.uniform(*map(math.log, self._crop_ratio))) / info.pixel_aspect
        # One that does not fit shrinks, and keeps its shape.
        across = min(math.sqrt(area * ratio), width, height * ratio)
        across, down = max(round(across), 1), max(round(across / ratio), 1)
        left, top = left + chance.randint(0, width - across), top + chance.randint(0, height - down)
        return [left, top, left + across, top + down]
