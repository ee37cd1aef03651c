"""Random frames of one long file, beside torchcodec. Both keep their video open."""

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

Read = Callable[[list[int]], torch.Tensor]


def ours(path: str, device: str) -> tuple[Read, int]:
    video = vidinfer.Video(path, dtype="u8", device=device)
    return lambda numbers: torch.from_dlpack(video[numbers]), len(video)


def theirs(path: str, device: str, threads: int) -> tuple[Read, int]:
    decoder = VideoDecoder(path, device=device, num_ffmpeg_threads=threads)
    return lambda numbers: decoder.get_frames_at(numbers).data if len(numbers) > 1 else decoder[numbers[0]][None], len(decoder)


def rate(read: Read, length: int, at_once: int, seed: int, seconds: float) -> float:
    chance, frames, start = Random(seed), 0, time.perf_counter()
    while (took := time.perf_counter() - start) < seconds:
        if read(chance.sample(range(length), at_once)).is_cuda:
            torch.cuda.synchronize()
        frames += at_once
    return frames / took


def check_same_pictures(readers: list[Read], length: int) -> None:
    """Rounding and chroma filters differ by a level or two. A neighbouring frame differs by far more."""
    numbers = Random(0).sample(range(length - 1), 8)
    want, neighbours = readers[0](numbers).float(), readers[0]([number + 1 for number in numbers]).float()
    for read in readers[1:]:
        got = read(numbers).float()
        if not ((got - want).abs().mean((1, 2, 3)) < (got - neighbours).abs().mean((1, 2, 3))).all():
            raise SystemExit("the contenders give different frames")


def spread(values: list[float], digits: int = 0) -> str:
    """The median and the quartiles."""
    low, median, high = statistics.quantiles(values)
    return f"{median:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"


def compare(path: str, title: str, args: argparse.Namespace) -> None:
    """Of torchcodec's settings for threads, each row has the best."""
    openers: list[Callable[[str, str], tuple[Read, int]]] = [ours]
    openers += [partial(theirs, threads=threads) for threads in ([1, 0] if args.device == "cpu" else [1])]
    readers, opening = [], []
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
    short, long = (ours(long_file(container, minutes, 2), args.device) for minutes in (10, 100))
    costs = [rate(*short, 1, seed, args.seconds) / rate(*long, 1, seed, args.seconds) for seed in range(args.rounds)]
    print(f"{container}: a read of 100 minutes costs {spread(costs, 2)} times one of 10", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--seconds", type=float, default=0.2, help="of each contender's turn; short ones cancel a machine's drift")
    args = parser.parse_args()

    ours(derived("h264_x1.mp4"), args.device)[0]([0])  # loading the library and its kernels is not timed
    print("| File | Frames a call | vidinfer, frames/s | torchcodec | Times | Opening, ms |\n" + "|---" * 6 + "|")
    for container, gop in (("mp4", 2), ("mkv", 2), ("mp4", 60)):
        compare(long_file(container, 10, gop), f"{container.upper()}, GOP {gop}", args)
    for container in ("mp4", "mkv"):
        compare_lengths(container, args)


if __name__ == "__main__":
    main()
