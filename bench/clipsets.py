"""Makes the benchmarks' datasets from a seed. The clips differ in size, shape, rate, profile, quality and content."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from random import Random

from common import FFMPEG, WORK, source

SEED = 1
SIZES = [(320, 240), (426, 240), (480, 360), (640, 360), (640, 480), (854, 480), (960, 540), (1024, 768), (1280, 720), (1920, 1080)]
RATES = ["24000/1001", "24", "25", "30000/1001", "30"]


@dataclass(frozen=True)
class ClipSpec:
    """Describes a clip to make. rate is the frame rate, and codec holds FFmpeg's options for the encoder."""

    width: int
    height: int
    seconds: float
    rate: str
    codec: list[str]


def _filters(spec: ClipSpec, rng: Random) -> str:
    """Returns FFmpeg filters for a view that wanders over the footage, with a random hue and random noise."""
    width, height = spec.width, spec.height
    zoom = rng.uniform(1.15, 1.5)
    wander = [f"(i{side}-o{side})*(1+sin(n/{rng.uniform(15, 50):.1f}+{rng.uniform(0, 6):.1f}))/2" for side in "wh"]
    return (
        f"setpts=N/({spec.rate})/TB,scale={int(width * zoom) // 2 * 2}:{int(height * zoom) // 2 * 2}:flags=fast_bilinear,setsar=1,"
        f"crop={width}:{height}:{wander[0]}:{wander[1]},hue=h={rng.randrange(360)},"
        f"noise=alls={rng.randint(2, 6)}:allf=t:all_seed={rng.randrange(9999)}"
    )


def _make(name: str, specs: list[ClipSpec]) -> list[str]:
    """Encodes the clips that the named dataset still lacks, and returns the paths of all its clips."""
    (WORK / name).mkdir(parents=True, exist_ok=True)
    paths = [WORK / name / f"{number:02}.mp4" for number in range(len(specs))]
    for path, spec in zip(paths, specs, strict=True):
        if not path.exists():
            _encode(path, spec, Random(f"{SEED} {name} {path.name}"))
    return [str(path) for path in paths]


def _encode(path: Path, spec: ClipSpec, rng: Random) -> None:
    unfinished = path.with_suffix(".partial.mp4")
    footage = ["-stream_loop", "-1", "-ss", str(2 * rng.randrange(3)), "-i", str(source())]
    picture = ["-vf", _filters(spec, rng), "-r", spec.rate, "-t", str(spec.seconds)]
    subprocess.run([FFMPEG, "-v", "error", "-y", *footage, *picture, *spec.codec, unfinished], check=True)
    unfinished.rename(path)


def _quarter_in_portrait(width: int, height: int, rng: Random) -> tuple[int, int]:
    """Returns the size, with its sides swapped one time in four."""
    if rng.random() < 0.25:
        return height, width
    return width, height


def _h264_options(rng: Random) -> list[str]:
    """Returns FFmpeg's options for an H.264 encoder with a random profile, quality, GOP length and number of references."""
    profile = rng.choice(["baseline", "main", "high", "high"])
    quality = rng.randint(21, 30)
    gop = rng.choice([30, 60, 60, 120, 250])
    return f"-c:v libx264 -preset veryfast -profile:v {profile} -crf {quality} -g {gop} -refs {rng.randint(1, 4)}".split()


def mixed() -> list[str]:
    """Returns 64 clips of 4 s, from 320x240 to 1080p. About a quarter of them are portrait."""
    rng = Random(SEED)
    specs = []
    for number in range(64):
        width, height = _quarter_in_portrait(*SIZES[number % len(SIZES)], rng)
        specs.append(ClipSpec(width, height, 4, rng.choice(RATES), _h264_options(rng)))
    return _make("mixed", specs)


def small() -> list[str]:
    """Returns 60 clips of 8 s whose shorter side is 256, like a dataset that was resized for training."""
    rng = Random(SEED)
    specs = []
    for _ in range(60):
        width, height = _quarter_in_portrait(2 * rng.randint(160, 228), 256, rng)
        specs.append(ClipSpec(width, height, 8, rng.choice(RATES), _h264_options(rng)))
    return _make("small", specs)


def full_hd() -> list[str]:
    """Returns 14 clips of 4 s at 1080p."""
    rng = Random(SEED)
    return _make("1080p", [ClipSpec(1920, 1080, 4, rng.choice(RATES), _h264_options(rng)) for _ in range(14)])


def ultra_hd() -> list[str]:
    """Returns 4 HEVC clips of 2 s at 4K."""
    rng = Random(SEED)
    codecs = [f"-c:v libx265 -preset ultrafast -crf {rng.randint(25, 30)} -x265-params log-level=error".split() for _ in range(4)]
    return _make("4k", [ClipSpec(3840, 2160, 2, rng.choice(RATES), codec) for codec in codecs])


if __name__ == "__main__":
    for make in (mixed, small, full_hd, ultra_hd):
        print(make.__name__, len(make()), flush=True)
