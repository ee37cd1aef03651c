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
class Recipe:
    width: int
    height: int
    seconds: float
    rate: str
    codec: list[str]


def _picture(recipe: Recipe, chance: Random) -> str:
    """A view that wanders over the footage, with its own colour and noise."""
    width, height, zoom = recipe.width, recipe.height, chance.uniform(1.15, 1.5)
    wander = [f"(i{side}-o{side})*(1+sin(n/{chance.uniform(15, 50):.1f}+{chance.uniform(0, 6):.1f}))/2" for side in "wh"]
    return (
        f"setpts=N/({recipe.rate})/TB,scale={int(width * zoom) // 2 * 2}:{int(height * zoom) // 2 * 2}:flags=fast_bilinear,setsar=1,"
        f"crop={width}:{height}:{wander[0]}:{wander[1]},hue=h={chance.randrange(360)},"
        f"noise=alls={chance.randint(2, 6)}:allf=t:all_seed={chance.randrange(9999)}"
    )


def _make(name: str, recipes: list[Recipe]) -> list[str]:
    (WORK / name).mkdir(parents=True, exist_ok=True)
    paths = [WORK / name / f"{number:02}.mp4" for number in range(len(recipes))]
    for path, recipe in zip(paths, recipes, strict=True):
        if not path.exists():
            _encode(path, recipe, Random(f"{SEED} {name} {path.name}"))
    return [str(path) for path in paths]


def _encode(path: Path, recipe: Recipe, chance: Random) -> None:
    unfinished = path.with_suffix(".partial.mp4")
    footage = ["-stream_loop", "-1", "-ss", str(2 * chance.randrange(3)), "-i", str(source())]
    picture = ["-vf", _picture(recipe, chance), "-r", recipe.rate, "-t", str(recipe.seconds)]
    subprocess.run([FFMPEG, "-v", "error", "-y", *footage, *picture, *recipe.codec, unfinished], check=True)
    unfinished.rename(path)


def _h264(chance: Random) -> list[str]:
    profile = chance.choice(["baseline", "main", "high", "high"])
    quality, gop = chance.randint(21, 30), chance.choice([30, 60, 60, 120, 250])
    return f"-c:v libx264 -preset veryfast -profile:v {profile} -crf {quality} -g {gop} -refs {chance.randint(1, 4)}".split()


def mixed() -> list[str]:
    """64 clips of 4 s, from 320x240 to 1080p. A quarter are portrait."""
    chance, recipes = Random(SEED), []
    for number in range(64):
        width, height = SIZES[number % len(SIZES)][:: -1 if chance.random() < 0.25 else 1]
        recipes.append(Recipe(width, height, 4, chance.choice(RATES), _h264(chance)))
    return _make("mixed", recipes)


def small() -> list[str]:
    """60 clips of 8 s whose shorter side is 256, as datasets are resized for training."""
    chance, recipes = Random(SEED), []
    for _ in range(60):
        width, height = (2 * chance.randint(160, 228), 256)[:: -1 if chance.random() < 0.25 else 1]
        recipes.append(Recipe(width, height, 8, chance.choice(RATES), _h264(chance)))
    return _make("small", recipes)


def full_hd() -> list[str]:
    """14 clips of 4 s at 1080p."""
    chance = Random(SEED)
    return _make("1080p", [Recipe(1920, 1080, 4, chance.choice(RATES), _h264(chance)) for _ in range(14)])


def ultra_hd() -> list[str]:
    """4 HEVC clips of 2 s at 4K."""
    chance = Random(SEED)
    codecs = [f"-c:v libx265 -preset ultrafast -crf {chance.randint(25, 30)} -x265-params log-level=error".split() for _ in range(4)]
    return _make("4k", [Recipe(3840, 2160, 2, chance.choice(RATES), codec) for codec in codecs])


if __name__ == "__main__":
    for make in (mixed, small, full_hd, ultra_hd):
        print(make.__name__, len(make()), flush=True)
