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

from vidinfer._clips import Drawer
from vidinfer._errors import InputError, OnError, check_on_error, handle
from vidinfer._options import Options, Paths, flags_of, names_of
from vidinfer._read import Input, expand, positive
from vidinfer._tensors import Batch

__all__ = ["ClipDataset", "Sample"]

# A request ends with its slowest clip, so several overlap. Together they keep a large GPU's engines and spare cores busy.
_CUDA_JOBS, _REQUESTS, _MAX_CLIPS_IN_A_REQUEST = 64, 4, 32

# A clip, its video's place, and whether it is mirrored.
_Drawn = tuple[Batch, int, bool]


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
    """Clips of `length` frames as [T, C, H, W], each from a random time, and spaced by `every` or `fps`; or spread by `count`.

    An epoch has `clips_per_video` of each video, shuffled, and shared out among ranks and loader workers. The seed and
    the epoch decide every clip, whatever the numbers of those. `crop_area` is the least and the most of the picture
    that a random crop keeps, `crop_ratio` bounds its shape, and `flip_chance` is that of a mirror. `drop_last` gives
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
        flip_chance: float = 0,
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
        if isinstance(crop_area, int | float) or isinstance(crop_ratio, int | float):
            raise TypeError("crop_area and crop_ratio are pairs: the least and the most")
        if not 0 <= flip_chance <= 1 or not 0 < crop_ratio[0] <= crop_ratio[1] or crop_area and not 0 < crop_area[0] <= crop_area[1] <= 1:
            raise ValueError("want flip_chance from 0 to 1, crop_area rising from above 0 to at most 1, and crop_ratio rising")
        if any(map(options.get, ("keyframes", "limit", "batch"))) or any(options.get(name) is not None for name in ("frames", "times")):
            raise ValueError("frames, times, keyframes, limit and batch do not go with random clips: give length, and every, fps or count")
        if options.get("count") not in (None, length):
            raise ValueError("count spreads a clip over its whole video, so it must equal length")
        if crop_area and not options.get("width") and not options.get("size"):
            raise ValueError("random crops need a width and a height to be scaled to")
        # The library is not loaded here, so that a loader may still fork its workers.
        self._names, self._flags, self._options = names_of(paths), flags_of(options), options
        self._clips_per_video, self._flip_chance = positive("clips_per_video", clips_per_video), flip_chance
        fps = Fraction(str(options["fps"])) if options.get("fps") else None
        every, spread = options.get("every") or 1, bool(options.get("count"))
        self._drawer = Drawer(self._flags, positive("length", length), every, fps, spread, crop_area, crop_ratio)
        self._shuffle, self._seed, self._drop_last, self._on_error = shuffle, seed, drop_last, on_error
        # Shared, so that persistent workers see each epoch.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()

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

        is_on_cuda = str(self._options.get("device")).startswith("cuda")
        jobs = self._options.get("jobs") or (_CUDA_JOBS if is_on_cuda else 1)
        at_once = min(math.ceil(jobs / _REQUESTS), _MAX_CLIPS_IN_A_REQUEST)
        requests = math.ceil(jobs / at_once)
        ahead: deque[Future[list[_Drawn | InputError]]] = deque()
        with ThreadPoolExecutor(requests) as pool:
            for at in range(0, len(order), at_once):
                ahead.append(pool.submit(self._read_many, inputs, order[at : at + at_once], seed))
                if len(ahead) >= 2 * requests:  # so that a slow request leaves no thread idle
                    yield from self._samples(ahead.popleft().result())
            while ahead:
                yield from self._samples(ahead.popleft().result())

    def _samples(self, drawn: list[_Drawn | InputError]) -> Iterator[Sample]:
        for each in drawn:
            if isinstance(each, InputError):
                handle(each, self._on_error)
                continue
            clip, index, flip = each
            roi = torch.tensor(clip.picture_boxes[0])
            # It is taken on the loop's thread, whose stream is the consumer's.
            video, times = torch.from_dlpack(clip), torch.tensor(clip.times, dtype=torch.float64)
            frames = torch.tensor(clip.frames)
            yield Sample(video=video, source=clip.sources[0], input=index, frames=frames, times=times, roi=roi, flip=flip)

    def _read_many(self, inputs: list[Input], clips: list[int], seed: str) -> list[_Drawn | InputError]:
        """Reads the clips in one request. Any that this cannot give are then read by themselves, from the same chance."""
        indexes, chances = [clip // self._clips_per_video for clip in clips], [random.Random(f"{seed} {clip}") for clip in clips]
        flips = [chance.random() < self._flip_chance for chance in chances]
        together = self._drawer.draw_many(list(zip([inputs[index] for index in indexes], chances, flips, strict=True)))
        drawn: list[_Drawn | InputError] = []
        for clip, index, flip, batch in zip(clips, indexes, flips, together, strict=True):
            try:
                drawn.append(self._read(inputs, index, random.Random(f"{seed} {clip}")) if batch is None else (batch, index, flip))
            except InputError as error:
                drawn.append(error)
        return drawn

    def _read(self, inputs: list[Input], index: int, chance: random.Random) -> _Drawn:
        flip = chance.random() < self._flip_chance
        # Ranks that are to have equally many get the next video's clip in place of one that fails.
        for _ in range(len(inputs) - 1 if self._drop_last and self._on_error == "warn" else 0):
            try:
                return self._drawer.draw(inputs[index], chance, flip), index, flip
            except InputError as error:
                handle(error, self._on_error)
                index = (index + 1) % len(inputs)
        return self._drawer.draw(inputs[index], chance, flip), index, flip
