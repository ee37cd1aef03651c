"""The jobs of real_data.py, and each contender's way of doing them on a GPU. All give 224x224 f16 on the device."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from random import Random
from typing import Any, Literal

import torch
from torch.nn import functional

from contenders import Unsupported, torch_context_and_stream

SIDE = 224
BATCH = 64
CLIP_LENGTH = 16
# Two workers for each of the seven decoding engines of an H200.
WORKERS = 14


class TimeUp(Exception):
    """A Take raises TimeUp to end the job."""


# A Take receives each batch that a contender makes.
Take = Callable[[torch.Tensor], None]


@dataclass(frozen=True)
class Workload:
    """A job over some files. Its kind says which frames are read from a file.

    "every" reads all frames, and "count" reads 8 evenly spread frames. "training" reads CLIP_LENGTH consecutive frames from a
    random start. "random" reads at_once random frames in each call.
    """

    title: str
    paths: list[str]
    kind: Literal["every", "count", "training", "random"] = "every"
    at_once: int = 1
    has_model: bool = False
    # A job that is not endless reads its files once.
    is_endless: bool = True
    # The number of frames in each file. Peers are given these, so that they need not spend time finding them.
    lengths: dict[str, int] = field(default_factory=dict)

    def order(self) -> list[str]:
        """Returns the files in the order in which they are read. Each epoch is shuffled anew."""
        rng = Random(0)
        epochs = 6000 // len(self.paths) if self.is_endless else 1
        return [path for _ in range(epochs) for path in rng.sample(self.paths, len(self.paths))]

    def reads(self) -> Iterator[tuple[str, list[int]]]:
        """Yields each read that the job makes: a file, and the numbers of its frames."""
        rng = Random(1)
        paths = itertools.cycle(self.order()) if self.is_endless else self.order()
        for path in paths:
            length = self.lengths[path]
            start = rng.randrange(length - CLIP_LENGTH + 1)
            match self.kind:
                case "every":
                    yield path, list(range(length))
                case "count":
                    yield path, [int(k * (length - 1) / 7 + 0.5) for k in range(8)]
                case "training":
                    yield path, list(range(start, start + CLIP_LENGTH))
                case "random":
                    yield path, rng.sample(range(length), self.at_once)


def ours(work: Workload, take: Take, decode: str = "auto") -> None:
    import vidinfer
    from vidinfer.torch import ClipDataset

    options: vidinfer.Options = {"width": SIDE, "height": SIDE, "dtype": "f16", "device": "cuda", "decode": decode}
    if work.kind == "random":
        with vidinfer.Video(work.paths[0], **options) as video:
            for _, numbers in work.reads():
                take(torch.from_dlpack(video[numbers]))
    elif work.kind == "training":
        for sample in ClipDataset(work.paths, length=CLIP_LENGTH, clips_per_video=1000, **options):
            take(sample["video"])
    else:
        options["count"] = 8 if work.kind == "count" else None
        options["batch"] = BATCH
        with vidinfer.read(work.order(), **options) as reader:
            for batch in reader:
                take(torch.from_dlpack(batch))


def resized(pictures: torch.Tensor) -> torch.Tensor:
    planar = pictures.to(torch.float16, memory_format=torch.contiguous_format)
    return functional.interpolate(planar, (SIDE, SIDE), mode="bilinear", antialias=True).mul_(1 / 255)


def in_threads(work: Workload, read_all: Callable[[Iterator[tuple[str, list[int]]]], None]) -> None:
    """Shares the job's reads among WORKERS threads. Random frames are read by one thread, as they are with vidinfer."""
    max_reads = 6000 if work.kind == "every" else 40_000 // work.at_once
    # Threads can share a list's iterator, but not a generator.
    reads = iter(list(itertools.islice(work.reads(), max_reads)))

    def on_own_stream(_: int) -> None:
        with torch.cuda.stream(torch.cuda.Stream()), suppress(TimeUp):
            read_all(reads)

    workers = 1 if work.kind == "random" else WORKERS
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(on_own_stream, range(workers)))


def batches(numbers: list[int]) -> Iterator[list[int]]:
    return (numbers[at : at + BATCH] for at in range(0, len(numbers), BATCH))


def torchcodec(work: Workload, take: Take) -> None:
    from torchcodec.decoders import VideoDecoder

    def opened(path: str) -> Any:  # noqa: ANN401
        return VideoDecoder(path, seek_mode="approximate", device="cuda")

    def read_all(reads: Iterator[tuple[str, list[int]]]) -> None:
        decoder_of = cache(opened) if work.kind == "random" else opened
        for path, numbers in reads:
            decoder = decoder_of(path)
            for chunk in batches(numbers):
                take(resized(decoder.get_frames_at(chunk).data))

    in_threads(work, read_all)


def _max_side(work: Workload) -> int:
    return 3840 if "4K" in work.title else 1920


def pynvvideocodec(work: Workload, take: Take) -> None:
    """Each thread has a SimpleDecoder, which is reconfigured from file to file."""
    import PyNvVideoCodec as nvc

    def read_all(reads: Iterator[tuple[str, list[int]]]) -> None:
        decoder = None
        last_path = ""
        side = _max_side(work)
        for path, numbers in reads:
            if decoder is None:
                options = {"output_color_type": nvc.OutputColorType.RGBP, "max_width": side, "max_height": side}
                decoder = nvc.SimpleDecoder(path, **options, **torch_context_and_stream())
            elif path != last_path or work.kind != "random":
                decoder.reconfigure_decoder(path)
            last_path = path
            for chunk in batches(sorted(numbers)):
                take(resized(torch.stack([torch.from_dlpack(frame) for frame in decoder.get_batch_frames_by_index(chunk)])))

    in_threads(work, read_all)


def multi_video_decoder(work: Workload, take: Take) -> None:
    """PyNvVideoCodec's MultiVideoDecoder takes as many files at a time as the other peers have threads."""
    import PyNvVideoCodec as nvc

    if work.kind == "random":
        raise Unsupported("it reads many files at once")
    side = _max_side(work)
    reads = work.reads()
    options = {"output_color_type": nvc.OutputColorType.RGBP, "max_width": side, "max_height": side, "batch_chunk": BATCH}
    decoder = nvc.MultiVideoDecoder(max_files=WORKERS, buffer_size=2 * BATCH, **options, **torch_context_and_stream())
    while chunk := list(itertools.islice(reads, WORKERS)):
        decoder.configure([path for path, _ in chunk], [numbers for _, numbers in chunk])
        while files := decoder.get_batch_frames(BATCH):
            for frames in filter(None, files):
                take(resized(torch.stack([torch.from_dlpack(frame) for frame in frames])))


CONTENDERS: dict[str, Callable[[Workload, Take], None]] = {
    "vidinfer": ours,
    "nvdec-alone": lambda work, take: ours(work, take, "nvdec"),
    "torchcodec": torchcodec,
    "PyNvVideoCodec": pynvvideocodec,
    "MultiVideoDecoder": multi_video_decoder,
}
