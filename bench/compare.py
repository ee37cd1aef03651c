"""Times vidinfer beside its peers, from 1080p H.264 to tensors. It first checks that all give the same pictures."""

import argparse
import json
import statistics
from dataclasses import asdict
from pathlib import Path

import numpy

import trial
from common import WORK, spread
from contenders import ON_CPU, ON_GPU, Contender, Unsuited
from jobs import all_jobs, checks

# Filters and rounding differ. A frame that is one off scores about 15.
LEAST_PSNR = 28


def agreeing(contenders: dict[str, Contender], gpu: bool, timeout: float) -> dict[str, Contender]:
    jobs, kept = checks(gpu), {}
    want = trial.pictures(ON_CPU["vidinfer"], jobs, timeout)
    for name, contender in contenders.items():
        try:
            got = want if name == "vidinfer" else trial.pictures(contender, jobs, timeout)
            psnr, where = min((-10 * numpy.log10(numpy.mean((got[key] - want[key]) ** 2) + 1e-10), key) for key in got)
        except Exception as error:
            print(f"{name} is not run: {type(error).__name__}: {error}", flush=True)
            continue
        if psnr >= LEAST_PSNR:
            kept[name] = contender
        if name != "vidinfer":
            verdict = "the same pictures" if name in kept else f"other pictures, such as {where}, and is not run"
            print(f"{name} gives {verdict}: {psnr:.1f} dB at worst", flush=True)
    return kept


def row(title: str, name: str, results: list[trial.Result], gpu: bool) -> str:
    cells = [title, name, spread([result.rate for result in results])]
    cells += [f"{statistics.median(result.cores for result in results):.1f}", f"{max(result.host_megabytes for result in results):,.0f}"]
    return "| " + " | ".join([*cells, *([f"{max(result.gpu_megabytes for result in results):,.0f}"] if gpu else [])]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="long, clips, fps, count, many or model, each with any :SCALE for its size (default: all)")
    parser.add_argument("--gpu", action="store_true", help="compare on an NVIDIA GPU")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--timeout", type=float, default=300, help="the seconds that one run may take")
    parser.add_argument("--only", type=lambda names: names.split(","), help="these contenders")
    parser.add_argument("--json", type=Path, default=WORK / "results.json", help="where the results go, for chart.py")
    args = parser.parse_args()

    everyone = ON_GPU if args.gpu else ON_CPU
    contenders = agreeing({name: everyone[name] for name in args.only or everyone}, args.gpu, args.timeout)
    print("\n| Job | | Tensors/s | Cores | Host MB |" + " GPU MB |" * args.gpu + "\n" + "|---" * (5 + args.gpu) + "|")
    saved = {}
    for asked in args.jobs or all_jobs(args.gpu, 1):
        name, _, scale = asked.partition(":")
        job = all_jobs(args.gpu, float(scale or 1))[name]
        results: dict[str, list[trial.Result]] = {name: [] for name in contenders}
        for _ in range(args.rounds):
            for name in list(results):
                try:
                    results[name].append(trial.timed(contenders[name], job, args.timeout))
                except Exception as error:
                    print(f"| {job.title} | {name} | {'not run' if isinstance(error, Unsuited) else 'failed'}: {error} |", flush=True)
                    del results[name]
                saved[job.title] = {name: [asdict(run) for run in runs] for name, runs in results.items() if runs}
                args.json.write_text(json.dumps(saved))
        results = {name: runs for name, runs in results.items() if runs}
        for name, runs in results.items():
            print(row(job.title, name, runs, args.gpu), flush=True)


if __name__ == "__main__":
    main()
