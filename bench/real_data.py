"""Times vidinfer beside its peers on a GPU, on datasets whose clips all differ. Each run is a process of its own."""

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import torch

import clipsets
import trial
from common import FFMPEG, clip, long_file
from contenders import Unsuited
from workloads import BATCH, CONTENDERS, Take, TimeUp, Workload

WORKLOADS: dict[str, Callable[[], Workload]] = {
    "mixed": lambda: Workload("Mixed sizes, every frame", clipsets.mixed()),
    "small": lambda: Workload("256p clips, every frame", clipsets.small()),
    "count": lambda: Workload("Mixed sizes, 8 frames of each", clipsets.mixed(), "count"),
    "training": lambda: Workload("Random training clips of 16 frames, 256p", clipsets.small(), "training"),
    "frame": lambda: Workload("One random frame at a time", [long_file("mp4", 10, 2)], "random"),
    "frames": lambda: Workload("64 random frames in a call", [long_file("mp4", 10, 2)], "random", at_once=64),
    "model": lambda: Workload("1080p into ResNet-50", clipsets.full_hd(), has_model=True),
    "4k": lambda: Workload("HEVC at 4K, every frame", clipsets.ultra_hd()),
    "short": lambda: Workload("Ten mixed clips, once", clipsets.mixed()[:10], is_endless=False),
}


def length_of(path: str) -> int:
    ffprobe = [str(Path(FFMPEG).with_name("ffprobe")), "-v", "error", "-show_entries", "stream=nb_frames", "-of", "csv=p=0", path]
    return int(subprocess.check_output(ffprobe))


def timed(contender: Callable[[Workload, Take], None], work: Workload, seconds: float, _: Connection) -> str:
    torch.set_num_threads(1)
    model, counts, deadline = trial.resnet(BATCH) if work.has_model else None, [], float("inf")

    def take(batch: torch.Tensor) -> None:
        if time.perf_counter() > deadline:
            raise TimeUp
        if model:
            model(batch)
        counts.append((len(batch), time.perf_counter()))

    # Loading libraries and kernels is left out, and opening decoders is not.
    contender(Workload("", [clip()], "count", is_endless=False, lengths={clip(): 17}), take)
    counts.clear()
    start, busy = time.perf_counter(), sum(os.times()[:4])
    deadline = start + seconds
    with suppress(TimeUp):
        contender(work, take)
    cores = (sum(os.times()[:4]) - busy) / (time.perf_counter() - start)
    waited = time.perf_counter()
    torch.cuda.synchronize()
    took = counts[-1][1] - start + time.perf_counter() - waited
    return f"{sum(count for count, _ in counts) / took:,.0f} on {cores:.1f} cores"


def pictures(contender: Callable[[Workload, Take], None], _: Connection) -> list[float]:
    """Gives eight frames of a 720p clip, whose view moves between any two frames."""
    path, got = clipsets.mixed()[8], []
    contender(Workload("", [path], "count", is_endless=False, lengths={path: length_of(path)}), lambda batch: got.append(batch.cpu()))
    return torch.cat(got).float().flatten().tolist()


def agreement(contenders: list[str]) -> list[str]:
    """Holds each contender's pictures to the first's, so that all are known to do the same work."""
    given = [torch.tensor(trial.apart(partial(pictures, CONTENDERS[name]), 30)) for name in contenders]
    return [f"{-10 * (each - given[0]).square().mean().log10():.0f} dB" for each in given]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--seconds", type=float, default=10, help="of each run, with the opening of decoders")
    parser.add_argument("--only", type=lambda names: names.split(","), default=list(CONTENDERS), help="these contenders")
    parser.add_argument("--pictures", action="store_true", help="compare the pictures, as a run of all jobs does")
    args = parser.parse_args()

    print("| Tensors/s | " + " | ".join(args.only) + " |\n" + "|---" * (1 + len(args.only)) + "|")
    for name in args.jobs or WORKLOADS:
        work = WORKLOADS[name]()
        work = replace(work, lengths={path: length_of(path) for path in work.paths})
        cells = []
        for contender in args.only:
            try:
                cells.append(trial.apart(partial(timed, CONTENDERS[contender], work, args.seconds), args.seconds + 20))
            except Exception as error:
                cells.append(f"{'not run' if isinstance(error, Unsuited) else 'failed'}: {error}"[:150])
        print(f"| {work.title} | " + " | ".join(cells) + " |", flush=True)
    if not args.jobs or args.pictures:
        print("| PSNR against the first | " + " | ".join(agreement(args.only)) + " |")


if __name__ == "__main__":
    main()
