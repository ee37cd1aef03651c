"""The contenders of compare.py. Each turns video into tensors, with the fastest settings that its documentation gives.

Each peer is wrapped in the code that a user would write. It gets a thread for each core, or two threads for each of the
GPU's decoding engines. A long file is split among the threads at its keyframes, and decoders are kept from file to file.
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
from jobs import GOP, HEIGHT, MEAN, MODEL_SIDE, PAD, SIDE, STD, TOP, Job, Share, Take

# Two workers for each of the seven decoding engines of an H100.
GPU_WORKERS = 14


class Unsupported(Exception):
    """The contender has no way to do the job."""


def shares_of(job: Job) -> list[Share]:
    workers = GPU_WORKERS if job.gpu else len(os.sched_getaffinity(0))
    return job.shares(workers)


def in_parallel(job: Job, work: Callable[[Share], None]) -> None:
    """Calls work for each share of the job, on a thread of its own. On a GPU each thread also has its own CUDA stream."""

    def on_own_stream(share: Share) -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            work(share)
            torch.cuda.current_stream().synchronize()

    shares = shares_of(job)
    with ThreadPoolExecutor(len(shares)) as pool:
        list(pool.map(on_own_stream if job.gpu else work, shares))


def batches(job: Job, numbers: list[int]) -> Iterator[list[int]]:
    return (numbers[at : at + job.batch] for at in range(0, len(numbers), job.batch))


def letterboxed(small: torch.Tensor) -> torch.Tensor:
    """Pads RGB pictures of shape [N, 3, HEIGHT, SIDE] to squares, and scales their values from 0..255 to 0..1."""
    dtype = torch.float16 if small.is_cuda else torch.float32
    out = torch.empty((len(small), 3, SIDE, SIDE), dtype=dtype, device=small.device)
    out[:, :, :TOP] = out[:, :, TOP + HEIGHT :] = PAD / 255
    out[:, :, TOP : TOP + HEIGHT].copy_(small).mul_(1 / 255)
    return out


def resized_on_gpu(job: Job, pictures: torch.Tensor) -> torch.Tensor:
    """Turns full-size RGB pictures into the job's tensors: letterboxed, or stretched and normalised for the model."""
    size = (MODEL_SIDE, MODEL_SIDE) if job.model else (HEIGHT, SIDE)
    # Converting to planar here saves a copy: the antialiasing kernel would copy interleaved pictures again.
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
    options["device"] = "cuda" if job.gpu else "cpu"
    options["dtype"] = "f16" if job.gpu else "f32"
    options["fps"] = job.fps
    options["count"] = job.count
    options["limit"] = job.limit
    for batch in vidinfer.read(job.paths, **options):
        take(torch.from_dlpack(batch), batch.frames)


def torch_context_and_stream() -> dict[str, int | None]:
    """Returns the arguments that make a PyNvVideoCodec decoder use PyTorch's CUDA context and current stream."""
    context = ctypes.c_size_t()
    ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    torch.zeros(1, device="cuda")  # makes the context current on this thread
    return {"cuda_context": context.value, "cuda_stream": torch.cuda.current_stream().cuda_stream}


def pynvvideocodec(job: Job, take: Take) -> None:
    import PyNvVideoCodec as nvc

    def work(share: Share) -> None:
        decoder = None
        shared = torch_context_and_stream()
        for path, numbers in share:
            if decoder is None:
                decoder = nvc.SimpleDecoder(path, output_color_type=nvc.OutputColorType.RGBP, **shared)
            else:
                decoder.reconfigure_decoder(path)
            for chunk in batches(job, numbers):
                # Frames are asked for by index, because seek_to_index and get_batch_frames may decode all the way from the file's start.
                pictures = torch.stack([torch.from_dlpack(frame) for frame in decoder.get_batch_frames_by_index(chunk)])
                take(resized_on_gpu(job, pictures), chunk)

    in_parallel(job, work)


def torchcodec(job: Job, take: Take) -> None:
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import Resize

    def work(share: Share) -> None:
        for path, numbers in share:
            # torchcodec caches NVDEC's decoders by itself, so each file can have a new VideoDecoder.
            if job.gpu:
                decoder = VideoDecoder(path, seek_mode="approximate", device="cuda")
            else:
                decoder = VideoDecoder(path, seek_mode="approximate", transforms=[Resize((HEIGHT, SIDE))])
            for chunk in batches(job, numbers):
                pictures = decoder.get_frames_at(chunk).data
                take(resized_on_gpu(job, pictures) if job.gpu else letterboxed(pictures), chunk)
            if job.gpu and decoder.cpu_fallback:
                raise RuntimeError(str(decoder.cpu_fallback))

    in_parallel(job, work)


def dali(job: Job, take: Take) -> None:
    """Gives each worker its own pipeline, since a DALI reader has one decoder. fn.decoders.video on a batch is slower."""
    from nvidia.dali import Pipeline, fn, types

    size = (MODEL_SIDE, MODEL_SIDE) if job.model else (HEIGHT, SIDE)
    normalising = {"mean": [255 * each for each in MEAN], "std": [255 * each for each in STD]}
    padding = {"std": 255.0, "crop": (SIDE, SIDE), "out_of_bounds_policy": "pad", "fill_values": PAD / 255}

    def work(share: Share) -> None:
        numbers = share[0][1]  # the same for every file of a share
        stride = RATE // job.fps if job.fps else 1
        length = job.count or math.gcd(len(numbers), GOP if job.model else GOP // 2)
        selection = {"uniform_sample": True} if job.count else {"stride": stride, "step": stride * length}
        with tempfile.NamedTemporaryFile("w") as listing, Pipeline(1, 1, 0, exec_dynamic=True) as pipeline:
            for path, _ in share:
                listing.write(f"{path} 0 {numbers[0]} {numbers[-1] + stride}\n")
            listing.flush()
            ranges = {"file_list": listing.name, "file_list_format": "frames", "file_list_include_end": False}
            video, _ = fn.experimental.readers.video(device="gpu", sequence_length=length, **ranges, **selection)
            small = fn.resize(video, size=size, interp_type=types.INTERP_LINEAR, antialias=True)
            finishing = normalising if job.model else padding
            pipeline.set_outputs(fn.crop_mirror_normalize(small, dtype=types.FLOAT16, output_layout="FCHW", **finishing))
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
            capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
            next_number = 0
            for number in numbers:
                if number - next_number > GOP:
                    capture.set(cv2.CAP_PROP_POS_FRAMES, number)
                    next_number = number
                for _ in range(number + 1 - next_number):
                    capture.grab()
                next_number = number + 1
                small = cv2.resize(capture.retrieve()[1], (SIDE, HEIGHT), interpolation=cv2.INTER_AREA)
                rgb = cv2.cvtColor(small, cv2.COLOR_BGR2RGB)
                take(letterboxed(torch.from_numpy(rgb).permute(2, 0, 1)[None]), [number])

    in_parallel(job, work)


def pyav(job: Job, take: Take) -> None:
    import av
    from av.video.reformatter import VideoReformatter

    def work(share: Share) -> None:
        scaler = VideoReformatter()
        for path, numbers in share:
            with av.open(path) as container:
                stream = container.streams.video[0]
                stream.thread_count = 1
                frames = container.decode(stream)
                next_number = 0
                for number in numbers:
                    keyframe = number // GOP * GOP
                    if keyframe > next_number:
                        container.seek(int(keyframe / RATE / (stream.time_base or 1)), stream=stream)
                        frames = container.decode(stream)
                    frame = next(frame for frame in frames if round(frame.time * RATE) == number)
                    next_number = number + 1
                    small = scaler.reformat(frame, SIDE, HEIGHT, "rgb24", threads=1).to_ndarray()
                    take(letterboxed(torch.from_numpy(small).permute(2, 0, 1)[None]), [number])

    in_parallel(job, work)


def ffmpeg_filters(job: Job, pictures: bool) -> str:
    """Returns the filters that select the job's frames and scale them."""
    selection = ""
    if job.count:
        selection = "select='" + "+".join(f"eq(mod(n,{job.frames}),{number})" for number in job.wanted) + "',"
    elif job.fps:
        selection = f"fps={job.fps}:round=up,"
    if job.gpu:
        download = ",hwdownload,format=nv12" if pictures else ""
        return f"{selection}scale_cuda={SIDE}:{HEIGHT}{download}"
    grey = f"0x{PAD:02x}{PAD:02x}{PAD:02x}"
    return f"{selection}scale={SIDE}:{HEIGHT}:flags=bilinear,pad={SIDE}:{SIDE}:0:{TOP}:{grey},format=gbrpf32le"


def ffmpeg_command(job: Job, shares: list[Share], folder: Path, pictures: bool) -> list[str]:
    """Returns a command with an input and an output for each share. Its files go into the folder, named by the share's index."""
    start = [FFMPEG, "-nostdin", "-v", "verbose"]
    decoding = ["-threads", "1"]
    if job.gpu:
        start += ["-init_hw_device", "cuda=gpu"]
        decoding += ["-hwaccel", "cuda", "-hwaccel_device", "gpu", "-hwaccel_output_format", "cuda"]
    filters = ffmpeg_filters(job, pictures)
    inputs = []
    outputs = []
    for index, share in enumerate(shares):
        first_path, numbers = share[0]
        if len(share) > 1:
            listing = folder / f"{index}.txt"
            listing.write_text("".join(f"file '{path}'\n" for path, _ in share))
            inputs += [*decoding, "-f", "concat", "-safe", "0", "-i", str(listing)]
        else:
            inputs += [*decoding, "-ss", str(numbers[0] / RATE), "-i", first_path]
        frames = len(share) * len(numbers)
        outputs += ["-map", f"{index}:v", "-vf", filters, "-fps_mode", "passthrough", "-frames:v", str(frames)]
        if pictures:
            outputs += ["-pix_fmt", "rgb24", "-f", "rawvideo", str(folder / str(index))]
        else:
            outputs += ["-f", "null", "-"]
    return [*start, *inputs, *outputs]


def ffmpeg(job: Job, take: Take, *, pictures: bool = False) -> None:
    """Runs the ffmpeg command. On a GPU it only scales, and makes no tensor.

    Unless pictures is set, FFmpeg discards its results, and take gets an uninitialised tensor with one element for each frame.
    """
    if job.model:
        raise Unsupported("it makes no tensors")
    shares = shares_of(job)
    with tempfile.TemporaryDirectory() as folder:
        log = subprocess.run(ffmpeg_command(job, shares, Path(folder), pictures), stderr=subprocess.PIPE, text=True)
        if log.returncode:
            raise RuntimeError(log.stderr[-600:])
        if not pictures:
            frames = sum(int(count) for count in re.findall(r"(\d+) frames encoded", log.stderr))
            take(torch.empty(frames), [])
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
