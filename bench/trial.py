"""One run of one contender, in a process of its own."""

import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any

import psutil
import pynvml
import torch

from contenders import Contender, Unsuited, ffmpeg
from jobs import MODEL_SIDE, STD, Job, flickering

# The pictures that are compared.
EVERY = 7


@dataclass
class Result:
    rate: float
    cores: float
    host_megabytes: float = 0
    gpu_megabytes: float = 0


def apart(work: Callable[[Connection], Any], timeout: float, watch: Callable[[psutil.Process], None] = lambda _: None) -> Any:  # noqa: ANN401
    """Forking saves importing PyTorch again. watch is called often, between the child's first message and its result."""

    def child() -> None:
        try:
            theirs.send(work(theirs))
        except Exception as error:
            theirs.send(error if type(error).__module__ in ("builtins", "contenders") else RuntimeError(repr(error)))

    def receive(meanwhile: Callable[[psutil.Process], None]) -> Any:  # noqa: ANN401
        while not ours.poll(0.05):
            if time.monotonic() > deadline:
                return TimeoutError(f"it took over {timeout:g} s")
            meanwhile(running)
        return ours.recv()

    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    theirs.close()
    running, deadline = psutil.Process(process.pid), time.monotonic() + timeout
    try:
        if (result := receive(lambda _: None)) is None:
            watch(running)
            ours.send(None)
            result = receive(watch)
    except EOFError:
        result = RuntimeError("it crashed")
    finally:
        for each in (*running.children(), running):
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.join()
    if isinstance(result, Exception):
        raise result
    return result


def pictures(contender: Contender, jobs: list[Job], timeout: float) -> dict[tuple[str, int], Any]:
    """Gives some of each job's, from 0 to 1, by its title and their numbers."""

    def work(_: Connection) -> dict[tuple[str, int], Any]:
        torch.set_num_threads(1)
        got = {}
        for job in jobs:

            def take(batch: torch.Tensor, numbers: Sequence[int], job: Job = job) -> None:
                for picture, number in zip(batch, numbers, strict=True):
                    if job.fps or job.count or number % EVERY == 0:
                        got[job.title, number] = (picture.float() * (STD[0] if job.model else 1)).cpu().numpy()

            if contender is not ffmpeg:
                contender(job, take)
                continue
            with suppress(Unsuited):
                ffmpeg(job, take, pictures=True)
        return got

    result: dict[tuple[str, int], Any] = apart(work, timeout)
    return result


def resnet(batch: int) -> Callable[[torch.Tensor], None]:
    """It runs on a thread of its own, since cuDNN plans afresh for each thread, and on one shape."""
    import torchvision

    model = torchvision.models.resnet50().eval().to("cuda", torch.float16, memory_format=torch.channels_last)
    full = torch.zeros((batch, 3, MODEL_SIDE, MODEL_SIDE), dtype=torch.float16, device="cuda").to(memory_format=torch.channels_last)
    thread = ThreadPoolExecutor(1)

    @torch.inference_mode()
    def run(pictures: torch.Tensor, producer: torch.cuda.Stream) -> None:
        stream = torch.cuda.current_stream()
        stream.wait_stream(producer)
        pictures.record_stream(stream)
        full[: len(pictures)].copy_(pictures)
        model(full)

    return lambda pictures: thread.submit(run, pictures, torch.cuda.current_stream()).result()


def _timed(contender: Contender, job: Job, parent: Connection) -> Result:
    torch.set_num_threads(1)
    model, counts = resnet(job.batch) if job.model else None, []

    def take(batch: torch.Tensor, _: Sequence[int]) -> None:
        counts.append(len(batch))
        if model:
            model(batch)

    def run(job: Job) -> float:
        start = time.perf_counter()
        contender(job, take)
        if job.gpu and contender is not ffmpeg:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    # Loading libraries and kernels is left out, and opening decoders is not. FFmpeg loads them again, so that is taken off.
    first = run(replace(job, paths=[flickering()], frames=1, fps=None, count=None, limit=1))
    loading = first if contender is ffmpeg else 0
    counts.clear()
    parent.send(None)
    parent.recv()
    busy = sum(os.times()[:4])
    seconds, frames = run(job), sum(counts)
    if frames != len(job.paths) * len(job.wanted):
        raise RuntimeError(f"it gave {frames} frames of {len(job.paths) * len(job.wanted)}")
    return Result(frames / (seconds - loading), (sum(os.times()[:4]) - busy) / seconds)


def timed(contender: Contender, job: Job, timeout: float) -> Result:
    """Memory is the growth from just before the job."""
    samples: list[tuple[int, int]] = []
    gpu = None
    if job.gpu:  # unlike CUDA, this leaves the process able to fork
        pynvml.nvmlInit()
        gpu = pynvml.nvmlDeviceGetHandleByIndex(0)

    def watch(process: psutil.Process) -> None:
        try:
            host = sum(each.memory_info().rss for each in (process, *process.children()))
        except psutil.NoSuchProcess:
            return
        samples.append((host, pynvml.nvmlDeviceGetMemoryInfo(gpu).used if gpu else 0))

    result: Result = apart(lambda parent: _timed(contender, job, parent), timeout, watch)
    result.host_megabytes, result.gpu_megabytes = ((max(column) - column[0]) / 1e6 for column in zip(*samples, strict=True))
    return result
