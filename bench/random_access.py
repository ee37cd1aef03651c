"""Times reads of random frames from one long file, beside torchcodec. Both contenders keep the video open."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from random import Random

import torch
from torchcodec.decoders import VideoDecoder

import vidinfer
from common import derived, long_file

# A Read returns the frames that have the given numbers.
Read = Callable[[list[int]], torch.Tensor]


def ours(path: str, device: str) -> tuple[Read, int]:
    """Opens a video with vidinfer, and returns its Read and its number of frames."""
    video = vidinfer.Video(path, dtype="u8", device=device)
    return lambda numbers: torch.from_dlpack(video[numbers]), len(video)


def theirs(path: str, device: str, threads: int) -> tuple[Read, int]:
    """Opens a video with torchcodec, and returns its Read and its number of frames. With 0 threads, FFmpeg chooses."""
    decoder = VideoDecoder(path, device=device, num_ffmpeg_threads=threads)

    def read(numbers: list[int]) -> torch.Tensor:
        if len(numbers) == 1:
            return decoder[numbers[0]][None]  # type: ignore[index]  # mypy does not count int as an Integral
        return decoder.get_frames_at(numbers).data

    return read, len(decoder)


def rate(read: Read, length: int, at_once: int, seed: int, seconds: float) -> float:
    """Reads at_once random frames in each call for the given time, and returns the frames a second."""
    rng = Random(seed)
    frames = 0
    start = time.perf_counter()
    while (took := time.perf_counter() - start) < seconds:
        # The tensor is not kept, so that its memory is free for the next read.
        is_on_gpu = read(rng.sample(range(length), at_once)).is_cuda
        if is_on_gpu:
            torch.cuda.synchronize()
        frames += at_once
    return frames / took


def check_same_pictures(readers: list[Read], length: int) -> None:
    """Exits unless every reader's frames are nearer to the first reader's than to the frames that follow those.

    The readers' rounding and chroma filters differ by a level or two, but a neighbouring frame differs by far more.
    """
    numbers = Random(0).sample(range(length - 1), 8)
    want = readers[0](numbers).float()
    neighbours = readers[0]([number + 1 for number in numbers]).float()
    for read in readers[1:]:
        got = read(numbers).float()
        error = (got - want).abs().mean((1, 2, 3))
        neighbour_error = (got - neighbours).abs().mean((1, 2, 3))
        if not (error < neighbour_error).all():
            raise SystemExit("the contenders give different frames")


def spread(values: list[float], digits: int = 0) -> str:
    """Formats the median of the values, and their quartiles."""
    low, median, high = statistics.quantiles(values)
    return f"{median:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"


def compare(path: str, title: str, args: argparse.Namespace) -> None:
    """Prints the table's rows for one file. Each row shows torchcodec with its best number of threads."""
    openers: list[Callable[[str, str], tuple[Read, int]]] = [ours]
    thread_counts = [1, 0] if args.device == "cpu" else [1]
    openers += [partial(theirs, threads=threads) for threads in thread_counts]
    readers = []
    opening = []
    for opener in openers:
        start = time.perf_counter()
        read, length = opener(path, args.device)
        opening.append(1000 * (time.perf_counter() - start))
        readers.append(read)
    check_same_pictures(readers, length)
    for at_once in (1, 64):
        rounds = [[rate(read, length, at_once, seed, args.seconds) for read in readers] for seed in range(args.rounds)]
        own, *peers = map(list, zip(*rounds, strict=True))
        peer = max(peers, key=statistics.median)
        times = spread([a / b for a, b in zip(own, peer, strict=True)], 2)
        print(f"| {title} | {at_once} | {spread(own)} | {spread(peer)} | {times} | {opening[0]:.0f}, {min(opening[1:]):.0f} |", flush=True)


def compare_lengths(container: str, args: argparse.Namespace) -> None:
    """Prints how much more a read costs in a file of 100 minutes than in a file of 10."""
    short, long = (ours(long_file(container, minutes, 2), args.device) for minutes in (10, 100))
    costs = [rate(*short, 1, seed, args.seconds) / rate(*long, 1, seed, args.seconds) for seed in range(args.rounds)]
    print(f"{container}: a read of 100 minutes costs {spread(costs, 2)} times one of 10", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--seconds", type=float, default=0.2, help="the length of each turn; short turns cancel a machine's drift")
    args = parser.parse_args()

    # A first read loads the library and its kernels, which is not timed.
    ours(derived("h264_x1.mp4"), args.device)[0]([0])
    print("| File | Frames a call | vidinfer, frames/s | torchcodec | Times | Opening, ms |\n" + "|---" * 6 + "|")
    for container, gop in (("mp4", 2), ("mkv", 2), ("mp4", 60)):
        compare(long_file(container, 10, gop), f"{container.upper()}, GOP {gop}", args)
    for container in ("mp4", "mkv"):
        compare_lengths(container, args)


if __name__ == "__main__":
    main()
