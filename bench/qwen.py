"""Times the way from a 1080p file to Qwen-VL's pixel_values_videos on an NVIDIA GPU, for 64 frames.

The peer is torchcodec on the same GPU, followed by the video processor of transformers. Each contender has a process of
its own, reads one file to load its libraries and kernels, and is then timed on files that it has not seen. Memory is the
peak growth of the whole GPU's, from just after PyTorch has started CUDA.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pynvml
import torch
from torchcodec.decoders import VideoDecoder
from transformers import AutoVideoProcessor

import vidinfer
from clipsets import full_hd
from common import FFMPEG, WORK
from trial import run_forked

FRAMES = 64
CONFIGS = {
    "Qwen3-VL, as published": {
        "video_processor_type": "Qwen3VLVideoProcessor",
        "size": {"shortest_edge": 4096, "longest_edge": 25_165_824},
    },
    "Qwen2-VL, the class's defaults": {"video_processor_type": "Qwen2VLVideoProcessor"},
    "Qwen2.5-VL, as published": {"video_processor_type": "Qwen2VLVideoProcessor", "min_pixels": 3136, "max_pixels": 12_845_056},
}
# The first patches of each contender's last tensor are compared.
COMPARED_PATCHES = 2000

Read = Callable[[str], torch.Tensor]


def with_vidinfer(folder: str) -> Read:
    return lambda path: torch.from_dlpack(vidinfer.read_clip(path, processor=folder, count=FRAMES, device="cuda"))


def with_torchcodec(processor: Any) -> Read:  # noqa: ANN401
    def read(path: str) -> torch.Tensor:
        decoder = VideoDecoder(path, device="cuda")
        numbers = torch.linspace(0, len(decoder) - 1, FRAMES).round().long()
        frames = decoder.get_frames_at(numbers).data
        patches: torch.Tensor = processor(videos=[frames], do_sample_frames=False, return_tensors="pt")["pixel_values_videos"]
        return patches

    return read


@dataclass
class Result:
    seconds: list[float]
    peak_bytes: int
    tensor_bytes: int
    first_patches: Any


def measure(read: Read, paths: list[str], _: object) -> Result:
    torch.zeros(1, device="cuda")
    pynvml.nvmlInit()
    gpu = pynvml.nvmlDeviceGetHandleByIndex(0)
    used = [pynvml.nvmlDeviceGetMemoryInfo(gpu).used]
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.005):
            used.append(pynvml.nvmlDeviceGetMemoryInfo(gpu).used)

    threading.Thread(target=watch, daemon=True).start()
    seconds = []
    for path in paths:
        start = time.perf_counter()
        patches = read(path)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        assert patches.is_cuda
        tensor_bytes, first_patches = patches.nbytes, patches[:COMPARED_PATCHES].cpu().numpy()
        del patches
    done.set()
    return Result(seconds[1:], max(used) - used[0], tensor_bytes, first_patches)


def repeated(path: str, times: int) -> str:
    longer = WORK / f"1080p_{Path(path).stem}_x{times}.mp4"
    if not longer.exists():
        subprocess.run([FFMPEG, "-v", "error", "-stream_loop", str(times - 1), "-i", path, "-c", "copy", longer], check=True)
    return str(longer)


def cell(result: Result) -> str:
    milliseconds = [1000 * each for each in result.seconds]
    times = f"{statistics.median(milliseconds):,.0f} ms ({min(milliseconds):,.0f} to {max(milliseconds):,.0f})"
    return f"{times}, {result.peak_bytes / 1e9:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5, help="how many files are timed")
    parser.add_argument("--seconds", type=int, nargs="+", default=[60, 12, 4], help="the files' lengths, in multiples of 4")
    parser.add_argument("--configs", type=int, default=len(CONFIGS), help="how many of the configs are run")
    parser.add_argument("--timeout", type=float, default=60, help="the limit for each run, in seconds")
    args = parser.parse_args()
    print("| Config | File | Tensor | vidinfer | torchcodec | Speed | Memory | Difference |\n" + "|---" * 8 + "|")
    for seconds in args.seconds:
        paths = [repeated(path, seconds // 4) for path in full_hd()[: args.files + 1]]
        for name, config in list(CONFIGS.items())[: args.configs]:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "video_preprocessor_config.json").write_text(json.dumps(config))
                reads = with_vidinfer(folder), with_torchcodec(AutoVideoProcessor.from_pretrained(folder))
                ours, theirs = (run_forked(partial(measure, read, paths), args.timeout) for read in reads)
            speed = statistics.median(peer / own for own, peer in zip(ours.seconds, theirs.seconds, strict=True))
            levels = 255 * abs(ours.first_patches - theirs.first_patches).mean() / (theirs.first_patches.max() - theirs.first_patches.min())
            sides = f"{ours.tensor_bytes / 1e9:.2f} GB | {cell(ours)} | {cell(theirs)}"
            ratios = f"{speed:.1f} times | {ours.peak_bytes / theirs.peak_bytes:.0%} | {levels:.1f} levels"
            print(f"| {name} | {seconds} s | {sides} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
