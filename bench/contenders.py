"""Each way from video to tensors, with the fastest settings that its documentation gives.

Peers get what a user would write around them: a thread for each core or two for each decoding engine, a long file split
at its keyframes among those, and decoders that are kept from file to file.
"""

import ctypes
import math
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch.nn import functional

from common import FFMPEG, RATE
from jobs import GOP, HEIGHT, MEAN, MODEL_SIDE, PAD, SIDE, STD, TOP, Job, Take

GPU_WORKERS = 14
Share = list[tuple[str, list[int]]]


class Unsuited(Exception):
    """The contender has no way to do the job."""


def in_parallel(job: Job, work: Callable[[Share], None]) -> None:
    def on_own_stream(share: Share) -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            work(share)
            torch.cuda.current_stream().synchronize()

    shares = job.shares(GPU_WORKERS if job.gpu else len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(len(shares)) as pool:
        list(pool.map(on_own_stream if job.gpu else work, shares))


def batches(job: Job, numbers: list[int]) -> Iterator[list[int]]:
    return (numbers[at : at + job.batch] for at in range(0, len(numbers), job.batch))


def letterboxed(small: torch.Tensor) -> torch.Tensor:
    """Takes RGB from 0 to 255, as [N, 3, HEIGHT, SIDE]."""
    out = torch.empty((len(small), 3, SIDE, SIDE), dtype=torch.float16 if small.is_cuda else torch.float32, device=small.device)
    out[:, :, :TOP] = out[:, :, TOP + HEIGHT :] = PAD / 255
    out[:, :, TOP : TOP + HEIGHT].copy_(small).mul_(1 / 255)
    return out


def resized_on_gpu(job: Job, pictures: torch.Tensor) -> torch.Tensor:
    size = (MODEL_SIDE, MODEL_SIDE) if job.model else (HEIGHT, SIDE)
    # The antialiasing kernel would copy interleaved pictures once more.
    planar = pictures.to(torch.float16, memory_format=torch.contiguous_format)
    small = functional.interpolate(planar, size, mode="bilinear", antialias=True)
    if not job.model:
        return letterboxed(small)
    for channel, (mean, std) in enumerate(zip(MEAN, STD, strict=True)):
        small[:, channel].sub_(255 * mean).div_(255 * std)
    return small


def ours(job: Job, take: Take) -> None:
    import vidinfer

    options: vidinfer.Options = {"width": SIDE, "height": SIDE, "fit": "letterbox", "pad": PAD}
    if job.model:
        options = {"width": MODEL_SIDE, "height": MODEL_SIDE, "mean": MEAN, "std": STD, "batch": job.batch}
    options["device"], options["dtype"] = ("cuda", "f16") if job.gpu else ("cpu", "f32")
    options["fps"], options["count"], options["limit"] = job.fps, job.count, job.limit
    for batch in vidinfer.read(job.paths, **options):
        take(torch.from_dlpack(batch), batch.frames)


def pynvvideocodec(job: Job, take: Take) -> None:
    import PyNvVideoCodec as nvc

    def work(share: Share) -> None:
        decoder, stream = None, torch.cuda.current_stream()
        context = ctypes.c_size_t()
        ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        torch.zeros(1, device="cuda")  # makes it current on this thread
        shared = {"cuda_context": context.value, "cuda_stream": stream.cuda_stream}
        for path, numbers in share:
            if decoder is None:
                decoder = nvc.SimpleDecoder(path, output_color_type=nvc.OutputColorType.RGBP, **shared)
            else:
                decoder.reconfigure_decoder(path)
            for some in batches(job, numbers):
                # After seek_to_index, get_batch_frames may decode all the way from the file's start.
                pictures = torch.stack([torch.from_dlpack(frame) for frame in decoder.get_batch_frames_by_index(some)])
                take(resized_on_gpu(job, pictures), some)

    in_parallel(job, work)


def torchcodec(job: Job, take: Take) -> None:
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import Resize

    def work(share: Share) -> None:
        for path, numbers in share:
            # It keeps NVDEC's decoders by itself.
            if job.gpu:
                decoder = VideoDecoder(path, seek_mode="approximate", device="cuda")
            else:
                decoder = VideoDecoder(path, seek_mode="approximate", transforms=[Resize((HEIGHT, SIDE))])
            for some in batches(job, numbers):
                pictures = decoder.get_frames_at(some).data
                take(resized_on_gpu(job, pictures) if job.gpu else letterboxed(pictures), some)
            if job.gpu and decoder.cpu_fallback:
                raise RuntimeError(str(decoder.cpu_fallback))

    in_parallel(job, work)


def dali(job: Job, take: Take) -> None:
    """A reader has one decoder, so each worker has a pipeline. That is faster than fn.decoders.video on a batch."""
    from nvidia.dali import Pipeline, fn, types

    size = (MODEL_SIDE, MODEL_SIDE) if job.model else (HEIGHT, SIDE)
    levels = {"mean": [255 * each for each in MEAN], "std": [255 * each for each in STD]}
    padding = {"std": 255.0, "crop": (SIDE, SIDE), "out_of_bounds_policy": "pad", "fill_values": PAD / 255}

    def work(share: Share) -> None:
        numbers, stride = share[0][1], RATE // job.fps if job.fps else 1
        length = job.count or math.gcd(len(numbers), GOP if job.model else GOP // 2)
        choice = {"uniform_sample": True} if job.count else {"stride": stride, "step": stride * length}
        with tempfile.NamedTemporaryFile("w") as listing, Pipeline(1, 1, 0, exec_dynamic=True) as pipeline:
            print(*(f"{path} 0 {numbers[0]} {numbers[-1] + stride}" for path, _ in share), sep="\n", file=listing, flush=True)
            ranges = {"file_list": listing.name, "file_list_format": "frames", "file_list_include_end": False}
            video, _ = fn.experimental.readers.video(device="gpu", sequence_length=length, **ranges, **choice)
            small = fn.resize(video, size=size, interp_type=types.INTERP_LINEAR, antialias=True)
            rest = levels if job.model else padding
            pipeline.set_outputs(fn.crop_mirror_normalize(small, dtype=types.FLOAT16, output_layout="FCHW", **rest))
            pipeline.build()
        for _ in share:
            for at in range(0, len(numbers), length):
                take(torch.from_dlpack(pipeline.run()[0][0]), numbers[at : at + length])

    in_parallel(job, work)


def opencv(job: Job, take: Take) -> None:
    import cv2

    cv2.setNumThreads(1)

    def work(share: Share) -> None:
        for path, numbers in share:
            capture, at = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]), 0
            for number in numbers:
                if number - at > GOP:
                    capture.set(cv2.CAP_PROP_POS_FRAMES, at := number)
                for _ in range(number + 1 - at):
                    capture.grab()
                at, small = number + 1, cv2.resize(capture.retrieve()[1], (SIDE, HEIGHT), interpolation=cv2.INTER_AREA)
                take(letterboxed(torch.from_numpy(cv2.cvtColor(small, cv2.COLOR_BGR2RGB)).permute(2, 0, 1)[None]), [number])

    in_parallel(job, work)


def pyav(job: Job, take: Take) -> None:
    import av
    from av.video.reformatter import VideoReformatter

    def work(share: Share) -> None:
        scaler = VideoReformatter()
        for path, numbers in share:
            with av.open(path) as container:
                stream = container.streams.video[0]
                stream.thread_count, frames, at = 1, container.decode(stream), 0
                for number in numbers:
                    if number // GOP * GOP > at:
                        container.seek(int(number // GOP * GOP / RATE / (stream.time_base or 1)), stream=stream)
                        frames = container.decode(stream)
                    at, frame = number + 1, next(frame for frame in frames if round(frame.time * RATE) == number)
                    small = scaler.reformat(frame, SIDE, HEIGHT, "rgb24", threads=1).to_ndarray()
                    take(letterboxed(torch.from_numpy(small).permute(2, 0, 1)[None]), [number])

    in_parallel(job, work)


def ffmpeg(job: Job, take: Take, *, pictures: bool = False) -> None:
    """Its results are thrown away inside it, unless the pictures are asked for. On a GPU it only scales, and makes no tensor."""
    if job.model:
        raise Unsuited("it makes no tensors")
    choice = f"fps={job.fps}:round=up," if job.fps else ""
    if job.count:
        choice = "select='" + "+".join(f"eq(mod(n,{job.frames}),{number})" for number in job.wanted) + "',"
    scale = f"scale={SIDE}:{HEIGHT}:flags=bilinear,pad={SIDE}:{SIDE}:0:{TOP}:0x{PAD:02x}{PAD:02x}{PAD:02x},format=gbrpf32le"
    start, decoding = [FFMPEG, "-nostdin", "-v", "verbose"], ["-threads", "1"]
    if job.gpu:
        scale = f"scale_cuda={SIDE}:{HEIGHT}" + (",hwdownload,format=nv12" if pictures else "")
        start += ["-init_hw_device", "cuda=gpu"]
        decoding += ["-hwaccel", "cuda", "-hwaccel_device", "gpu", "-hwaccel_output_format", "cuda"]
    shares = job.shares(GPU_WORKERS if job.gpu else len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = [], []
        for index, share in enumerate(shares):
            (path, numbers), out = share[0], Path(folder, str(index))
            if len(share) > 1:
                out.with_suffix(".txt").write_text("".join(f"file '{path}'\n" for path, _ in share))
                inputs += [*decoding, "-f", "concat", "-safe", "0", "-i", str(out.with_suffix(".txt"))]
            else:
                inputs += [*decoding, "-ss", str(numbers[0] / RATE), "-i", path]
            outputs += [
                "-map",
                f"{index}:v",
                "-vf",
                choice + scale,
                "-fps_mode",
                "passthrough",
                "-frames:v",
                str(len(share) * len(numbers)),
            ]
            outputs += ["-pix_fmt", "rgb24", "-f", "rawvideo", str(out)] if pictures else ["-f", "null", "-"]
        log = subprocess.run([*start, *inputs, *outputs], stderr=subprocess.PIPE, text=True)
        if log.returncode:
            raise RuntimeError(log.stderr[-600:])
        if not pictures:
            take(torch.empty(sum(map(int, re.findall(r"(\d+) frames encoded", log.stderr)))), [])
            return
        for index, share in enumerate(shares):
            data = torch.frombuffer(bytearray(Path(folder, str(index)).read_bytes()), dtype=torch.uint8)
            rgb = data.view(-1, HEIGHT if job.gpu else SIDE, SIDE, 3).permute(0, 3, 1, 2)
            take(letterboxed(rgb) if job.gpu else rgb / 255, [number for _, numbers in share for number in numbers])


Contender = Callable[[Job, Take], None]
ON_GPU: dict[str, Contender] = {
    "vidinfer": ours,
    "PyNvVideoCodec": pynvvideocodec,
    "torchcodec": torchcodec,
    "DALI": dali,
    "FFmpeg": ffmpeg,
}
ON_CPU: dict[str, Contender] = {"vidinfer": ours, "FFmpeg": ffmpeg, "OpenCV": opencv, "PyAV": pyav, "torchcodec": torchcodec}
