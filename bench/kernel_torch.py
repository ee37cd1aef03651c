"""Times PyTorch on the work of BenchmarkKernel's nv12-640-f16, and measures the GPU's copy bandwidth."""

import statistics
from collections.abc import Callable

import torch
from torch.nn import functional

BATCH = 32
WIDTH, HEIGHT = 1920, 1080
# The bytes that any kernel must move for a frame: it reads NV12, and writes three planes of f16.
FRAME_BYTES = WIDTH * HEIGHT * 3 // 2 + 3 * 640 * 640 * 2


def shrink(planes: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(planes.float(), size=(360, 640), mode="bilinear", antialias=True)


def letterbox(luma: torch.Tensor, chroma: torch.Tensor) -> torch.Tensor:
    """Turns the planes of limited-range BT.709 NV12 into letterboxed 640x640 RGB."""
    y = (shrink(luma) - 16) / 219
    u, v = ((shrink(chroma.permute(0, 3, 1, 2)) - 128) / 224).split(1, dim=1)
    rgb = torch.cat([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u], dim=1).clamp(0, 1)
    return functional.pad(rgb, (0, 0, 140, 140), value=114 / 255).half()


def seconds(work: Callable[[], object]) -> float:
    """Returns the median time of a call, by the GPU's own clock. The first five rounds only warm up."""
    times = []
    for _ in range(25):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(4):
            work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 4000)  # from the milliseconds of four calls to the seconds of one
    return float(statistics.median(times[5:]))


def noise(*shape: int) -> torch.Tensor:
    return torch.randint(0, 256, shape, dtype=torch.uint8, device="cuda")


frames = noise(BATCH, 1, HEIGHT, WIDTH), noise(BATCH, HEIGHT // 2, WIDTH // 2, 2)
compiled = torch.compile(letterbox)
block, copy = noise(1 << 30), noise(1 << 30)
bandwidth = 2 * block.numel() / seconds(lambda: copy.copy_(block))
print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
print(f"eager          {seconds(lambda: letterbox(*frames)) / BATCH * 1e6:6.2f} µs/frame")
print(f"torch.compile  {seconds(lambda: compiled(*frames)) / BATCH * 1e6:6.2f} µs/frame")
print(f"floor          {FRAME_BYTES / bandwidth * 1e6:6.2f} µs/frame, at the measured {bandwidth / 1e12:.2f} TB/s")
