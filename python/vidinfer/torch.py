"""Random clips for training with PyTorch."""

import operator
import os
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NotRequired, TypedDict, Unpack

import torch
from torch.utils.data import Dataset, IterableDataset, get_worker_info

from vidinfer._clips import ClipOptions, Clips, RandomClip
from vidinfer._errors import InputError, OnError, handle
from vidinfer._options import Paths, device_name
from vidinfer._prefetch import read_ahead
from vidinfer._read import positive

__all__ = ["ClipDataset", "ClipOptions", "IndexedClipDataset", "Sample"]

Transform = Callable[[torch.Tensor], Any]

# This many clips in flight keep a large GPU's decoding engines and the spare cores busy.
_CUDA_JOBS = 64
_MAX_WORKERS = 4096
_STATE_KEYS = {"epoch", "position", "worker", "settings"}


class Sample(TypedDict):
    """A clip, and where it came from. The default collation stacks these."""

    video: torch.Tensor
    label: NotRequired[Any]
    """The video's label, if the dataset has labels."""
    source: str
    input: int
    """The video's index in the dataset's sources."""
    frames: torch.Tensor
    times: torch.Tensor
    roi: torch.Tensor
    flip: bool
    grid: NotRequired[torch.Tensor]
    """The clip's patches along time, height and width, for a processor that makes patches."""


class _ClipsOfVideos:
    """What both datasets share."""

    sources: list[str]
    """The videos, with folders and lists expanded."""
    labels: list[Any] | None
    """Each video's label."""
    classes: list[str] | None
    """The name of each class at its index, if folders, a list or the option `classes` name the classes."""

    def _list(self, paths: Paths, transform: Transform | None, on_error: OnError, options: ClipOptions) -> None:
        if transform is not None and not callable(transform):
            raise TypeError(f"transform: want a function of a clip's tensor, and not {type(transform).__name__}")
        self._clips = Clips(paths, options, on_error)
        self.sources, self.labels, self.classes = self._clips.sources, self._clips.labels, self._clips.classes
        self._transform = transform
        self._on_error = on_error
        # The epoch is in shared memory, so that persistent workers see each change.
        self._epoch = _shared_number()

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next loop's clips. Call it on every rank."""
        self._epoch.fill_(operator.index(epoch))

    def _sample(self, clip: RandomClip) -> Sample:
        """Runs on the loop's thread, since that thread's CUDA stream will use the clip."""
        batch = clip.batch
        video = torch.from_dlpack(batch)
        sample = Sample(
            video=video if self._transform is None else self._transform(video),
            source=self.sources[clip.video],
            input=clip.video,
            frames=torch.tensor(batch.frames),
            times=torch.tensor(batch.times, dtype=torch.float64),
            roi=torch.tensor(batch.picture_boxes[0]),
            flip=clip.flip,
        )
        if self.labels is not None:
            sample["label"] = self.labels[clip.video]
        if batch.grid:
            sample["grid"] = torch.tensor(batch.grid)
        return sample


class IndexedClipDataset(_ClipsOfVideos, Dataset[Sample]):
    """The clips of `ClipDataset` as a map-style dataset, for use with samplers. A loader's batch is read in one call.

    Clip i is of video i // clips_per_video. With on_error="warn", another video stands in for a video that fails.
    """

    def __init__(
        self,
        paths: Paths,
        *,
        transform: Transform | None = None,
        on_error: OnError = "raise",
        **options: Unpack[ClipOptions],
    ) -> None:
        self._list(paths, transform, on_error, options)

    def __len__(self) -> int:
        return len(self._clips)

    def __getitem__(self, index: int) -> Sample:
        return self.__getitems__([index])[0]

    def __getitems__(self, indexes: Sequence[int]) -> list[Sample]:
        numbers = [self._number(index) for index in indexes]
        samples = []
        for clip in self._clips.read(numbers, int(self._epoch), must_fill=True):
            if isinstance(clip, InputError):
                raise clip
            samples.append(self._sample(clip))
        return samples

    def _number(self, index: int) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"clip {index} is out of range, since there are {len(self)} clips")
        return operator.index(index) % len(self)


@dataclass
class _Progress:
    """How far a loop has got. Its position counts the clips that it has given or skipped."""

    epoch: int
    position: int
    worker: list[int]


class _Workers:
    """Tells every process how far a loader's workers are, since each counts its clips in a copy of the dataset."""

    def __init__(self) -> None:
        self._count = _shared_number()
        # Each worker writes only its own flag, so there is no need of a lock.
        self._finished = torch.zeros(_MAX_WORKERS, dtype=torch.bool, device="cpu")
        self._finished.share_memory_()

    def forget(self) -> None:
        self._count.zero_()
        self._finished.zero_()

    def start(self) -> None:
        """Notes that this process reads the epoch from now on, as a worker or not."""
        if info := get_worker_info():
            self._finished[info.id] = False
            self._count.fill_(info.num_workers)
        else:
            self.forget()

    def finish(self) -> None:
        if info := get_worker_info():
            self._finished[info.id] = True

    def have_started(self) -> bool:
        return bool(self._count)

    def have_finished(self) -> bool:
        return bool(self._finished[: int(self._count)].all())

    def has_own_part_finished(self) -> bool:
        return bool(self._finished[_worker()[0]])


class ClipDataset(_ClipsOfVideos, IterableDataset[Sample]):
    """Random clips of `length` frames, as [T, C, H, W], which are read in the background.

    Each clip starts at a random time, and `every` or `fps` spaces its frames. With `count` or `segments`, the frames
    are spread over the whole video instead. `ClipOptions` describes the options.

    An epoch has `clips_per_video` clips of each video, which are shuffled and shared among ranks and loader workers.
    The seed and the epoch decide every clip, however many ranks and workers there are. `drop_last` gives every rank
    the same number of clips.

    `jobs` clips are read at once, and up to `prefetch` are read ahead of the loop. `transform` is given each clip's
    tensor, on the loop's thread.
    """

    def __init__(
        self,
        paths: Paths,
        *,
        transform: Transform | None = None,
        shuffle: bool = True,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        prefetch: int | None = None,
        on_error: OnError = "raise",
        **options: Unpack[ClipOptions],
    ) -> None:
        self._rank, self._world_size = _place_in_world(rank, world_size)
        self._prefetch = None if prefetch is None else positive("prefetch", prefetch)
        self._list(paths, transform, on_error, options)
        self._shuffle = bool(shuffle)
        self._seed = operator.index(options.get("seed") or 0)
        self._drop_last = bool(drop_last)
        self._jobs = options.get("jobs") or (_CUDA_JOBS if device_name(options).startswith("cuda") else None)
        self._progress: _Progress | None = None
        self._resumes = False
        self._workers = _Workers()

    def __len__(self) -> int:
        """The clips of this rank in a whole epoch, with those that on_error="warn" will skip."""
        return len(range(self._rank, self._clips_in_epoch(), self._world_size))

    def _clips_in_epoch(self) -> int:
        dropped = len(self._clips) % self._world_size if self._drop_last else 0
        return len(self._clips) - dropped

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next loop's order and clips. Call it on every rank."""
        if epoch != int(self._epoch):
            self._workers.forget()
        super().set_epoch(epoch)

    def __iter__(self) -> Iterator[Sample]:
        # A state serves one loop, and each loop's workers get a new copy of _resumes.
        resumes = self._resumes and not self._workers.has_own_part_finished()
        progress = self._current_progress() if resumes else _Progress(int(self._epoch), 0, _worker())
        _check_worker(progress, len(self))
        self._progress = _Progress(progress.epoch, progress.position, _worker())
        self._resumes = False
        self._workers.start()
        return self._samples(self._progress)

    def _samples(self, progress: _Progress) -> Iterator[Sample]:
        own = self._own_clips(progress.epoch)
        numbers = own[progress.position :]
        read = partial(self._clips.read, epoch=progress.epoch, must_fill=self._drop_last)
        jobs, prefetch = self._jobs or len(os.sched_getaffinity(0)), self._prefetch
        if get_worker_info():  # workers share the cores, and the loader itself reads ahead
            jobs = self._jobs or 1
            prefetch = prefetch or 2 * jobs
        with closing(read_ahead(read, numbers, jobs, prefetch)) as clips:
            for clip in clips:
                if isinstance(clip, InputError):
                    handle(clip, self._on_error)
                    progress.position += 1
                    continue
                sample = self._sample(clip)
                progress.position += 1
                if progress.position == len(own):  # a loop that counts its steps never asks for more
                    self._finish(progress)
                yield sample
        self._finish(progress)

    def _finish(self, progress: _Progress) -> None:
        if progress.epoch == int(self._epoch):
            self._workers.finish()

    def _own_clips(self, epoch: int) -> list[int]:
        """Returns the numbers of the clips that this rank and worker read, in order."""
        order = list(range(len(self._clips)))
        if self._shuffle:
            random.Random(f"{self._seed} {epoch}").shuffle(order)
        worker, workers = _worker()
        return order[self._rank : self._clips_in_epoch() : self._world_size][worker::workers]

    def _current_progress(self) -> _Progress:
        epoch = int(self._epoch)
        if self._progress and self._progress.epoch == epoch:
            return self._progress
        return _Progress(epoch, 0, _worker())

    def _settings(self) -> dict[str, Any]:
        settings = self._clips.settings()
        settings.update(shuffle=self._shuffle, drop_last=self._drop_last, world_size=self._world_size)
        # Ranks keep in step, and so can share one state, unless each may skip clips of its own.
        if self._on_error == "warn" and not self._drop_last:
            settings["rank"] = self._rank
        return settings

    def state_dict(self) -> dict[str, Any]:
        """Returns the epoch and how many of its clips the loop has taken, as plain values."""
        if get_worker_info() or not self._workers.have_started():
            progress = self._current_progress()
        elif self._workers.have_finished():
            progress = _Progress(int(self._epoch), len(self), _worker())
        else:
            raise RuntimeError(
                "loader workers are reading this epoch, and only they know how far: use num_workers=0, or the "
                "state_dict of torchdata's StatefulDataLoader, or save at the end of the epoch"
            )
        return {**asdict(progress), "settings": self._settings()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Sets the state's epoch, and makes the next loop go on from the state. The clips before it are not decoded."""
        if not isinstance(state, Mapping) or not state.keys() >= _STATE_KEYS:
            raise ValueError("the state is not one that ClipDataset.state_dict gave")
        _check_settings(state["settings"], self._settings())
        progress = _Progress(operator.index(state["epoch"]), operator.index(state["position"]), list(state["worker"]))
        if progress.position < 0:
            raise ValueError(f"the state's position is {progress.position}: want a number from 0")
        _check_worker(progress, len(self))
        # StatefulDataLoader loads a state only when its loop starts, after set_epoch has chosen the next epoch.
        worker, workers = progress.worker
        is_finished = progress.position >= len(range(worker, len(self), workers))
        if not (is_finished and int(self._epoch) == progress.epoch + 1):
            self._epoch.fill_(progress.epoch)
        self._progress, self._resumes = progress, True
        self._workers.start()


def _shared_number() -> torch.Tensor:
    number = torch.zeros((), dtype=torch.int64, device="cpu")
    number.share_memory_()
    return number


def _worker() -> list[int]:
    """Returns this loader worker's index and the number of workers. A loop without workers is worker 0 of 1."""
    info = get_worker_info()
    return [info.id, info.num_workers] if info else [0, 1]


def _check_worker(progress: _Progress, clips: int) -> None:
    """The start and the end of a rank's epoch are the same places for any number of workers."""
    is_at_end = progress.worker == [0, 1] and progress.position >= clips
    if progress.position > 0 and not is_at_end and progress.worker != _worker():
        saved, here = ("worker {} of {}".format(*each) for each in (progress.worker, _worker()))
        raise ValueError(
            f"the state is of {saved}, and cannot resume {here}: keep num_workers as it was, "
            "and with workers use torchdata's StatefulDataLoader"
        )


def _check_settings(saved: Mapping[str, Any], own: Mapping[str, Any]) -> None:
    differing = sorted(name for name in saved.keys() | own.keys() if saved.get(name) != own.get(name))
    if differing:
        changes = "; ".join(f"{name} was {saved.get(name)}, and is {own.get(name)}" for name in differing)
        raise ValueError(f"the state is from a dataset with other settings: {changes}")


def _place_in_world(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """Fills in the rank and the world's size from torch.distributed, and checks them."""
    is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    if rank is None:
        rank = torch.distributed.get_rank() if is_distributed else 0
    if world_size is None:
        world_size = torch.distributed.get_world_size() if is_distributed else 1
    if not 0 <= rank < world_size:
        raise ValueError(f"rank {rank} is not in a world of {world_size}")
    return operator.index(rank), operator.index(world_size)
