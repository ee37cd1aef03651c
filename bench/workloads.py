"""The jobs of real_data.py, and each contender's way of doing them on a GPU. All give 224x224 f16 on the device."""

import ctypes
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

from contenders import Unsuited

SIDE, BATCH, CLIP_LENGTH, WORKERS = 224, 64, 16, 14


class TimeUp(Exception):
    """Raised by a Take, to end the job."""


Take = Callable[[torch.Tensor], None]


@dataclass(frozen=True)
class Workload:
    title: str
    paths: list[str]
    kind: Literal["every", "count", "training", "random"] = "every"
    at_once: int = 1
    has_model: bool = False
    # A job that is not endless reads its files once.
    is_endless: bool = True
    # Peers are given each file's frames, which they would otherwise have to find.
    lengths: dict[str, int] = field(default_factory=dict)

    def order(self) -> list[str]:
        chance = Random(0)
        epochs = 6000 // len(self.paths) if self.is_endless else 1
        return [path for _ in range(epochs) for path in chance.sample(self.paths, len(self.paths))]

    def reads(self) -> Iterator[tuple[str, list[int]]]:
        chance = Random(1)
        for path in itertools.cycle(self.order()) if self.is_endless else self.order():
            length = self.lengths[path]
            start = chance.randrange(length - CLIP_LENGTH + 1)
            match self.kind:
                case "every":
                    yield path, list(range(length))
                case "count":
                    yield path, [int(k * (length - 1) / 7 + 0.5) for k in range(8)]
                case "training":
                    yield path, list(range(start, start + CLIP_LENGTH))
                case "random":
                    yield path, chance.sample(range(length), self.at_once)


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
        options["count"], options["batch"] = 8 if work.kind == "count" else None, BATCH
        with vidinfer.read(work.order(), **options) as reader:
            for batch in reader:
                take(torch.from_dlpack(batch))


def resized(pictures: torch.Tensor) -> torch.Tensor:
    planar = pictures.to(torch.float16, memory_format=torch.contiguous_format)
    return functional.interpolate(planar, (SIDE, SIDE), mode="bilinear", antialias=True).mul_(1 / 255)


def in_threads(work: Workload, read_all: Callable[[Iterator[tuple[str, list[int]]]], None]) -> None:
    """Two threads for each decoding engine take the reads in turn. Random frames are read by one, as ours are."""
    reads = iter(list(itertools.islice(work.reads(), 40_000 // work.at_once if work.kind != "every" else 6000)))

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
            for some in batches(numbers):
                take(resized(decoder.get_frames_at(some).data))

    in_threads(work, read_all)


def _shared_with_torch() -> dict[str, int | None]:
    context = ctypes.c_size_t()
    ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    torch.zeros(1, device="cuda")  # makes it current on this thread
    return {"cuda_context": context.value, "cuda_stream": torch.cuda.current_stream().cuda_stream}


def _largest_side(work: Workload) -> int:
    return 3840 if "4K" in work.title else 1920


def pynvvideocodec(work: Workload, take: Take) -> None:
    """Each thread has a SimpleDecoder, which is reconfigured from file to file."""
    import PyNvVideoCodec as nvc

    def read_all(reads: Iterator[tuple[str, list[int]]]) -> None:
        decoder, last, side = None, "", _largest_side(work)
        for path, numbers in reads:
            if decoder is None:
                options = {"output_color_type": nvc.OutputColorType.RGBP, "max_width": side, "max_height": side}
                decoder = nvc.SimpleDecoder(path, **options, **_shared_with_torch())
            elif path != last or work.kind != "random":
                decoder.reconfigure_decoder(path)
            last = path
            for some in batches(sorted(numbers)):
                take(resized(torch.stack([torch.from_dlpack(frame) for frame in decoder.get_batch_frames_by_index(some)])))

    in_threads(work, read_all)


def multi_video_decoder(work: Workload, take: Take) -> None:
    """PyNvVideoCodec's MultiVideoDecoder takes as many files at a time as the others have threads."""
    import PyNvVideoCodec as nvc

    if work.kind == "random":
        raise Unsuited("it reads many files at once")
    side, reads = _largest_side(work), work.reads()
    options = {"output_color_type": nvc.OutputColorType.RGBP, "max_width": side, "max_height": side, "batch_chunk": BATCH}
    decoder = nvc.MultiVideoDecoder(max_files=WORKERS, buffer_size=2 * BATCH, **options, **_shared_with_torch())
    while some := list(itertools.islice(reads, WORKERS)):
        decoder.configure([path for path, _ in some], [numbers for _, numbers in some])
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
