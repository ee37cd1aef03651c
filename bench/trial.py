"""Runs one contender on one job, in a process of its own, to time it or to collect its pictures."""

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

from contenders import Contender, Unsupported, ffmpeg
from jobs import MODEL_SIDE, STD, Job, flickering

# Of a job that selects every frame, only every seventh picture is compared.
COMPARE_EVERY = 7

# Pictures with values from 0 to 1, by the title of their job and their frame number.
Pictures = dict[tuple[str, int], Any]


@dataclass
class Result:
    """The tensors a second of one run, the cores that were busy, and the peak growth of memory."""

    rate: float
    cores: float
    host_megabytes: float = 0
    gpu_megabytes: float = 0


def cpu_seconds() -> float:
    """Returns the user and system time of this process and of its finished children."""
    return sum(os.times()[:4])


def run_forked(work: Callable[[Connection], Any], timeout: float, watch: Callable[[psutil.Process], None] = lambda _: None) -> Any:  # noqa: ANN401
    """Runs work in a forked process, and returns its result or raises its error. Forking saves importing PyTorch again.

    To be watched, work sends None on its connection, and waits for a reply. watch is then called with the child process
    before the reply is sent, and every 50 ms until the result comes.
    """

    def child() -> None:
        try:
            child_end.send(work(child_end))
        except Exception as error:
            # The parent may be unable to unpickle an exception of a peer's library.
            is_portable = type(error).__module__ in ("builtins", "contenders")
            child_end.send(error if is_portable else RuntimeError(repr(error)))

    def receive(meanwhile: Callable[[psutil.Process], None]) -> Any:  # noqa: ANN401
        while not parent_end.poll(0.05):
            if time.monotonic() > deadline:
                return TimeoutError(f"it took over {timeout:g} s")
            meanwhile(running)
        return parent_end.recv()

    parent_end, child_end = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    child_end.close()
    running = psutil.Process(process.pid)
    deadline = time.monotonic() + timeout
    try:
        result = receive(lambda _: None)
        if result is None:
            watch(running)
            parent_end.send(None)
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


def pictures(contender: Contender, jobs: list[Job], timeout: float) -> Pictures:
    """Returns a sample of the pictures that a contender makes for each job."""

    def work(_: Connection) -> Pictures:
        torch.set_num_threads(1)
        got = {}
        for job in jobs:

            def take(batch: torch.Tensor, numbers: Sequence[int], job: Job = job) -> None:
                for picture, number in zip(batch, numbers, strict=True):
                    if job.fps or job.count or number % COMPARE_EVERY == 0:
                        # Undoing the division by the std gives every job's errors the same scale.
                        scale = STD[0] if job.model else 1
                        got[job.title, number] = (picture.float() * scale).cpu().numpy()

            if contender is not ffmpeg:
                contender(job, take)
                continue
            with suppress(Unsupported):
                ffmpeg(job, take, pictures=True)
        return got

    result: Pictures = run_forked(work, timeout)
    return result


def resnet(batch: int) -> Callable[[torch.Tensor], None]:
    """Returns a function that runs ResNet-50 on up to batch pictures.

    cuDNN plans afresh for each thread and each shape, so the model always runs on the same thread, and on a full batch.
    """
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
    """Times a job in the child process, while the parent watches its memory."""
    torch.set_num_threads(1)
    model = resnet(job.batch) if job.model else None
    counts = []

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

    # A one-frame job first loads the libraries and kernels, which is not timed. The opening of decoders is timed.
    # FFmpeg loads its libraries again for each run, so the time of the one-frame job is subtracted from its time.
    first = run(replace(job, paths=[flickering()], frames=1, fps=None, count=None, limit=1))
    loading = first if contender is ffmpeg else 0
    counts.clear()
    parent.send(None)
    parent.recv()
    cpu_before = cpu_seconds()
    seconds = run(job)
    frames = sum(counts)
    if frames != len(job.paths) * len(job.wanted):
        raise RuntimeError(f"it gave {frames} frames of {len(job.paths) * len(job.wanted)}")
    return Result(frames / (seconds - loading), (cpu_seconds() - cpu_before) / seconds)


def timed(contender: Contender, job: Job, timeout: float) -> Result:
    """Times one run of a job. Memory is reported as the peak growth since just before the run."""
    samples: list[tuple[int, int]] = []
    gpu = None
    if job.gpu:
        # Unlike CUDA, NVML leaves the process able to fork.
        pynvml.nvmlInit()
        gpu = pynvml.nvmlDeviceGetHandleByIndex(0)

    def watch(process: psutil.Process) -> None:
        try:
            host = sum(each.memory_info().rss for each in (process, *process.children()))
        except psutil.NoSuchProcess:
            return
        samples.append((host, pynvml.nvmlDeviceGetMemoryInfo(gpu).used if gpu else 0))

    result: Result = run_forked(lambda parent: _timed(contender, job, parent), timeout, watch)
    host_bytes, gpu_bytes = zip(*samples, strict=True)
    result.host_megabytes = (max(host_bytes) - host_bytes[0]) / 1e6
    result.gpu_megabytes = (max(gpu_bytes) - gpu_bytes[0]) / 1e6
    return result
