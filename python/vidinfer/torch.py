"""Random clips for training with PyTorch."""

import math
import random
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from typing import NamedTuple, TypedDict, Unpack

import torch
from torch.utils.data import IterableDataset, get_worker_info

from vidinfer._batches import Batch
from vidinfer._clips import ClipSampler
from vidinfer._errors import InputError, OnError, check_on_error, handle
from vidinfer._options import Options, Paths, device_name, flags_of, names_of
from vidinfer._read import Input, expand, positive

__all__ = ["ClipDataset", "Sample"]

# This many clips in flight keep a large GPU's decoding engines and the spare cores busy.
_CUDA_JOBS = 64
# A request lasts as long as its slowest clip, so the clips are divided among several requests that overlap.
_REQUESTS = 4
# A request's clips are converted in one launch, and share its memory.
_MAX_CLIPS_IN_A_REQUEST = 32


class _Clip(NamedTuple):
    batch: Batch
    input: int
    flip: bool


class Sample(TypedDict):
    """A clip, and where it came from. The default collation stacks these."""

    video: torch.Tensor
    source: str
    input: int
    """The video's index among the expanded paths."""
    frames: torch.Tensor
    times: torch.Tensor
    roi: torch.Tensor
    flip: bool


class ClipDataset(IterableDataset[Sample]):
    """Random clips of `length` frames, as [T, C, H, W].

    Each clip starts at a random time, and `every` or `fps` spaces its frames. With `count`, the frames are spread over
    the whole video instead.

    An epoch has `clips_per_video` clips of each video, which are shuffled and shared among ranks and loader workers.
    The seed and the epoch decide every clip, however many ranks and workers there are. `drop_last` gives every rank
    the same number of clips.

    `crop_area` is the smallest and the largest fraction of the picture that a random crop keeps, and `crop_ratio`
    bounds the crop's aspect ratio. `flip_chance` is the probability that a clip is mirrored. `jobs` clips are read at
    once. The other options are those of `vidinfer.read`.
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
        check_on_error(on_error)
        self._rank, self._world_size = _place_in_world(rank, world_size)
        _check_augmentation(crop_area, crop_ratio, flip_chance)
        _check_options(options, length, is_cropped=bool(crop_area))
        # Nothing here loads the library, so a loader may still fork its workers.
        self._names = names_of(paths)
        self._flags = flags_of(options)
        self._options = options
        self._clips_per_video = positive("clips_per_video", clips_per_video)
        self._flip_chance = flip_chance
        self._sampler = ClipSampler(
            flags=self._flags,
            length=positive("length", length),
            every=options.get("every") or 1,
            fps=Fraction(str(options["fps"])) if options.get("fps") else None,
            spread=bool(options.get("count")),
            crop_area=crop_area,
            crop_ratio=crop_ratio,
        )
        self._shuffle = shuffle
        self._seed = seed
        self._drop_last = drop_last
        self._on_error = on_error
        # The epoch is in shared memory, so that persistent workers see each change.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next loop's order and clips. Call it on every rank."""
        self._epoch.fill_(epoch)

    def __iter__(self) -> Iterator[Sample]:
        inputs = expand(self._names, self._flags)
        seed = f"{self._seed} {int(self._epoch)}"
        order = self._own_clips(len(inputs), seed)

        is_on_cuda = device_name(self._options).startswith("cuda")
        jobs = self._options.get("jobs") or (_CUDA_JOBS if is_on_cuda else 1)
        per_request = min(math.ceil(jobs / _REQUESTS), _MAX_CLIPS_IN_A_REQUEST)
        requests = math.ceil(jobs / per_request)
        ahead: deque[Future[list[_Clip | InputError]]] = deque()
        with ThreadPoolExecutor(requests) as pool:
            for at in range(0, len(order), per_request):
                ahead.append(pool.submit(self._read_many, inputs, order[at : at + per_request], seed))
                if len(ahead) >= 2 * requests:  # with this many queued, a slow request leaves no thread idle
                    yield from self._samples(ahead.popleft().result())
            while ahead:
                yield from self._samples(ahead.popleft().result())

    def _own_clips(self, videos: int, seed: str) -> list[int]:
        """Returns the numbers of the clips that this rank and worker read, in order."""
        order = list(range(videos * self._clips_per_video))
        if self._shuffle:
            random.Random(seed).shuffle(order)
        if self._drop_last:
            del order[len(order) - len(order) % self._world_size :]
        order = order[self._rank :: self._world_size]
        worker = get_worker_info()
        return order[worker.id :: worker.num_workers] if worker else order

    def _samples(self, clips: list[_Clip | InputError]) -> Iterator[Sample]:
        for clip in clips:
            if isinstance(clip, InputError):
                handle(clip, self._on_error)
                continue
            batch = clip.batch
            yield Sample(
                # from_dlpack runs on the loop's thread, since that thread's CUDA stream will use the clip.
                video=torch.from_dlpack(batch),
                source=batch.sources[0],
                input=clip.input,
                frames=torch.tensor(batch.frames),
                times=torch.tensor(batch.times, dtype=torch.float64),
                roi=torch.tensor(batch.picture_boxes[0]),
                flip=clip.flip,
            )

    def _draw(self, number: int, seed: str) -> tuple[int, random.Random, bool]:
        """Returns a clip's video, its own generator, and whether it is mirrored. Each call gives the same values."""
        rng = random.Random(f"{seed} {number}")
        flip = rng.random() < self._flip_chance
        return number // self._clips_per_video, rng, flip

    def _read_many(self, inputs: list[Input], numbers: list[int], seed: str) -> list[_Clip | InputError]:
        """Reads the clips in one request. A clip that the request cannot give is then read by itself."""
        draws = [self._draw(number, seed) for number in numbers]
        batches = self._sampler.sample_many([(inputs[index], rng, flip) for index, rng, flip in draws])
        clips: list[_Clip | InputError] = []
        for number, (index, _, flip), batch in zip(numbers, draws, batches, strict=True):
            if batch is not None:
                clips.append(_Clip(batch, index, flip))
                continue
            try:
                clips.append(self._read_one(inputs, number, seed))
            except InputError as error:
                clips.append(error)
        return clips

    def _read_one(self, inputs: list[Input], number: int, seed: str) -> _Clip:
        index, rng, flip = self._draw(number, seed)
        # With drop_last every rank needs the same number of clips, so the next video stands in for a video that fails.
        stand_ins = len(inputs) - 1 if self._drop_last and self._on_error == "warn" else 0
        for _ in range(stand_ins):
            try:
                return _Clip(self._sampler.sample(inputs[index], rng, flip), index, flip)
            except InputError as error:
                handle(error, self._on_error)
                index = (index + 1) % len(inputs)
        return _Clip(self._sampler.sample(inputs[index], rng, flip), index, flip)


def _place_in_world(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """Fills in the rank and the world's size from torch.distributed, and checks them."""
    is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    if rank is None:
        rank = torch.distributed.get_rank() if is_distributed else 0
    if world_size is None:
        world_size = torch.distributed.get_world_size() if is_distributed else 1
    if not 0 <= rank < world_size:
        raise ValueError(f"rank {rank} is not in a world of {world_size}")
    return rank, world_size


def _check_augmentation(area: tuple[float, float] | None, ratio: tuple[float, float], flip_chance: float) -> None:
    if isinstance(area, int | float) or isinstance(ratio, int | float):
        raise TypeError("crop_area and crop_ratio are pairs: a minimum and a maximum")
    if not 0 <= flip_chance <= 1:
        raise ValueError(f"flip_chance {flip_chance}: want a number from 0 to 1")
    if not 0 < ratio[0] <= ratio[1]:
        raise ValueError(f"crop_ratio {ratio}: want a minimum above 0, and then a maximum")
    if area and not 0 < area[0] <= area[1] <= 1:
        raise ValueError(f"crop_area {area}: want a minimum above 0, and then a maximum of at most 1")


def _check_options(options: Options, length: int, *, is_cropped: bool) -> None:
    lists_frames = options.get("frames") is not None or options.get("times") is not None
    if lists_frames or options.get("keyframes") or options.get("limit") or options.get("batch"):
        advice = "give length, and every, fps or count"
        raise ValueError(f"frames, times, keyframes, limit and batch do not go with random clips: {advice}")
    if options.get("count") not in (None, length):
        raise ValueError("count spreads a clip over its whole video, so it must equal length")
    if is_cropped and not options.get("width") and not options.get("size"):
        raise ValueError("random crops need a width and a height to be scaled to")
