"""Times vidinfer beside its peers on a GPU, on datasets whose clips all differ. Each run is a process of its own."""

import argparse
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
from contenders import Unsupported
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
    """Returns the number of frames in a file, by its header."""
    ffprobe = [str(Path(FFMPEG).with_name("ffprobe")), "-v", "error", "-show_entries", "stream=nb_frames", "-of", "csv=p=0", path]
    return int(subprocess.check_output(ffprobe))


def timed(contender: Callable[[Workload, Take], None], work: Workload, seconds: float, _: Connection) -> str:
    """Runs a workload for at most the given time, and returns its cell of the table: the rate, and the busy cores."""
    torch.set_num_threads(1)
    model = trial.resnet(BATCH) if work.has_model else None
    counts = []  # the size of each batch, and when it was taken
    deadline = float("inf")

    def take(batch: torch.Tensor) -> None:
        if time.perf_counter() > deadline:
            raise TimeUp
        if model:
            model(batch)
        counts.append((len(batch), time.perf_counter()))

    # A small job first loads the libraries and kernels, which is not timed. The opening of decoders is timed.
    contender(Workload("", [clip()], "count", is_endless=False, lengths={clip(): 17}), take)
    counts.clear()
    start = time.perf_counter()
    cpu_before = trial.cpu_seconds()
    deadline = start + seconds
    with suppress(TimeUp):
        contender(work, take)
    cores = (trial.cpu_seconds() - cpu_before) / (time.perf_counter() - start)
    # The run lasts until the last batch was taken, plus the time that the GPU needs to finish its queued work.
    waited = time.perf_counter()
    torch.cuda.synchronize()
    took = counts[-1][1] - start + time.perf_counter() - waited
    return f"{sum(count for count, _ in counts) / took:,.0f} on {cores:.1f} cores"


def pictures(contender: Callable[[Workload, Take], None], _: Connection) -> list[float]:
    """Returns the pixels of eight frames of a 720p clip. The view moves in every frame, so a wrong frame is noticed."""
    path = clipsets.mixed()[8]
    got = []
    contender(Workload("", [path], "count", is_endless=False, lengths={path: length_of(path)}), lambda batch: got.append(batch.cpu()))
    return torch.cat(got).float().flatten().tolist()


def agreement(contenders: list[str]) -> list[str]:
    """Returns the PSNR of each contender's pictures against the first contender's, to show that all do the same work."""
    given = [torch.tensor(trial.run_forked(partial(pictures, CONTENDERS[name]), 30)) for name in contenders]
    return [f"{-10 * (each - given[0]).square().mean().log10():.0f} dB" for each in given]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--seconds", type=float, default=10, help="the length of each run, with the opening of decoders")
    parser.add_argument("--only", type=lambda names: names.split(","), default=list(CONTENDERS), help="run only these contenders")
    parser.add_argument("--pictures", action="store_true", help="compare the pictures, as a run of all jobs does")
    args = parser.parse_args()

    print("| Tensors/s | " + " | ".join(args.only) + " |\n" + "|---" * (1 + len(args.only)) + "|")
    for name in args.jobs or WORKLOADS:
        work = WORKLOADS[name]()
        work = replace(work, lengths={path: length_of(path) for path in work.paths})
        cells = []
        for contender in args.only:
            try:
                cells.append(trial.run_forked(partial(timed, CONTENDERS[contender], work, args.seconds), args.seconds + 20))
            except Exception as error:
                outcome = "not run" if isinstance(error, Unsupported) else "failed"
                cells.append(f"{outcome}: {error}"[:150])
        print(f"| {work.title} | " + " | ".join(cells) + " |", flush=True)
    if not args.jobs or args.pictures:
        print("| PSNR against the first | " + " | ".join(agreement(args.only)) + " |")


if __name__ == "__main__":
    main()
