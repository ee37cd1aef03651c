"""Times vidinfer beside its peers, from 1080p H.264 to tensors. It first checks that they all give the same pictures."""

import argparse
import json
import statistics
from dataclasses import asdict
from pathlib import Path

import numpy

import trial
from common import WORK, spread
from contenders import ON_CPU, ON_GPU, Contender, Unsupported
from jobs import all_jobs, check_jobs

# The contenders' filters and rounding differ, so their pictures are never equal. A neighbouring frame scores about 15 dB.
MIN_PSNR = 28


def worst_psnr(got: trial.Pictures, want: trial.Pictures) -> tuple[float, tuple[str, int]]:
    """Returns the lowest PSNR of any picture in got, and that picture's key."""
    return min((-10 * numpy.log10(numpy.mean((got[key] - want[key]) ** 2) + 1e-10), key) for key in got)


def agreeing(contenders: dict[str, Contender], gpu: bool, timeout: float) -> dict[str, Contender]:
    """Returns the contenders that give the same pictures as vidinfer, and prints the verdict on each peer."""
    jobs = check_jobs(gpu)
    want = trial.pictures(ON_CPU["vidinfer"], jobs, timeout)
    kept = {}
    for name, contender in contenders.items():
        try:
            got = want if name == "vidinfer" else trial.pictures(contender, jobs, timeout)
            psnr, where = worst_psnr(got, want)
        except Exception as error:
            print(f"{name} is not run: {type(error).__name__}: {error}", flush=True)
            continue
        if psnr >= MIN_PSNR:
            kept[name] = contender
        if name != "vidinfer":
            verdict = "the same pictures" if name in kept else f"other pictures, such as {where}, and is not run"
            print(f"{name} gives {verdict}: {psnr:.1f} dB at worst", flush=True)
    return kept


def print_header(gpu: bool) -> None:
    titles = ["Job", "Contender", "Tensors/s", "Cores", "Host MB"]
    if gpu:
        titles.append("GPU MB")
    print("\n| " + " | ".join(titles) + " |")
    print("|---" * len(titles) + "|")


def print_row(title: str, name: str, runs: list[trial.Result], gpu: bool) -> None:
    cells = [
        title,
        name,
        spread([run.rate for run in runs]),
        f"{statistics.median(run.cores for run in runs):.1f}",
        f"{max(run.host_megabytes for run in runs):,.0f}",
    ]
    if gpu:
        cells.append(f"{max(run.gpu_megabytes for run in runs):,.0f}")
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="long, clips, fps, count, many or model; NAME:SCALE scales its size (default: all)")
    parser.add_argument("--gpu", action="store_true", help="compare on an NVIDIA GPU")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--timeout", type=float, default=300, help="the seconds that one run may take")
    parser.add_argument("--only", type=lambda names: names.split(","), help="run only these contenders, separated by commas")
    parser.add_argument("--json", type=Path, default=WORK / "results.json", help="where the results go, for chart.py")
    args = parser.parse_args()

    everyone = ON_GPU if args.gpu else ON_CPU
    contenders = agreeing({name: everyone[name] for name in args.only or everyone}, args.gpu, args.timeout)
    print_header(args.gpu)
    saved = {}
    for asked in args.jobs or all_jobs(args.gpu, 1):
        job_name, _, scale = asked.partition(":")
        job = all_jobs(args.gpu, float(scale or 1))[job_name]
        results: dict[str, list[trial.Result]] = {name: [] for name in contenders}
        for _ in range(args.rounds):
            for name in list(results):
                try:
                    results[name].append(trial.timed(contenders[name], job, args.timeout))
                except Exception as error:
                    outcome = "not run" if isinstance(error, Unsupported) else "failed"
                    print(f"| {job.title} | {name} | {outcome}: {error} |", flush=True)
                    del results[name]
                # Saving after every run keeps the results of a benchmark that is interrupted.
                saved[job.title] = {name: [asdict(run) for run in runs] for name, runs in results.items() if runs}
                args.json.write_text(json.dumps(saved))
        results = {name: runs for name, runs in results.items() if runs}
        for name, runs in results.items():
            print_row(job.title, name, runs, args.gpu)


if __name__ == "__main__":
    main()
