"""The videos and labels of a dataset, and the reading of its clips by number. The Go library chooses each clip."""

import hashlib
import operator
import os
import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from vidinfer._batches import Batch
from vidinfer._errors import InputError, OnError, check_on_error, handle
from vidinfer._labels import Labels, match_labels
from vidinfer._listing import list_videos
from vidinfer._native import Event, decode_name, encode_name
from vidinfer._options import Options, Path, Paths, flags_of, names_of
from vidinfer._read import Input, Reader, positive

# These options say where or how fast clips are read, and change no clip.
_NOT_SETTINGS = ("device", "decode", "jobs", "timeout", "insecure")
# A clip that no video gives in this many tries is a failure of the whole dataset, such as a wrong root.
_MAX_STAND_INS = 100


class ClipOptions(Options, total=False):
    """The options of both datasets, beside those of `vidinfer.read`. None means the default."""

    length: int
    """The frames in a clip. It may be left out with count or segments."""
    segments: int | None
    """Divides a video into this many segments, and takes a frame from each."""
    random_frames: bool
    """False puts a video's clips at fixed, evenly spread places, for validation."""
    clips_per_video: int
    crop_area: tuple[float, float] | None
    """The smallest and the largest fraction of the picture that a random crop keeps."""
    crop_ratio: tuple[float, float]
    """The bounds of that crop's aspect ratio."""
    crop_shorter_side: tuple[int, int] | None
    """Scales the picture's shorter side to a random length in this range, and keeps a random part of the given size."""
    flip_chance: float
    seed: int
    labels: Labels | None
    label_column: str | int | None
    classes: Sequence[str] | None
    root: Path | None
    """The folder that relative paths start from, also inside lists."""


class RandomClip(NamedTuple):
    batch: Batch
    flip: bool
    video: int
    """The index of the clip's video."""


class Clips:
    """A dataset's clips, which are numbered video by video. Making one does not start the Go runtime."""

    def __init__(self, paths: Paths, options: ClipOptions, on_error: OnError) -> None:
        check_on_error(on_error)
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        self._on_error = on_error
        self._per_video = positive("clips_per_video", given.pop("clips_per_video", 1))
        self._recipe = _take_recipe(given, self._per_video)
        labels = given.pop("labels", None)
        classes = _take_classes(given)
        finding = _take_finding(given, labels, classes)
        self._flags = flags_of(given)
        asked = {"recipe": self._recipe, "paths": names_of(paths), **finding}
        listing = list_videos({"call": "dataset", "flags": self._flags, "dataset": asked})
        self._videos: list[Input] = listing["videos"]
        self.sources = [decode_name(video["name"]) for video in self._videos]
        missing = next((index for index, video in enumerate(self._videos) if "error" in video), None)
        if missing is not None and on_error == "raise":
            raise self._error_of(missing)
        self.classes = classes or [decode_name(name) for name in listing["classes"] or []] or None
        self.labels = self._labels_of(labels, listing)
        self._digest = self._digest_videos()

    def _labels_of(self, labels: Labels | None, listing: dict[str, Any]) -> list[Any] | None:
        if labels is None:
            return None
        if isinstance(labels, str):
            number = int if listing["are_whole"] else float
            return [None if label is None else number(label) for label in listing["labels"]]
        return match_labels(labels, self.sources, listing, self.classes)

    def _error_of(self, video: int) -> InputError:
        return InputError(f"{self.sources[video]}: {self._videos[video]['error']}", self.sources[video])

    def _digest_videos(self) -> str:
        """Leaves out the folder that holds all the videos, since a resumed job may find them under another."""
        shared = os.path.commonprefix(self.sources).rfind("/") + 1
        digest = hashlib.sha256()
        for source, video in zip(self.sources, self._videos, strict=True):
            digest.update(ascii((source[shared:], video["start"], video["end"], video["roi"])).encode())
        return digest.hexdigest()[:16]

    def __len__(self) -> int:
        return len(self._videos) * self._per_video

    def settings(self) -> dict[str, Any]:
        """Returns all that decides the clips of an epoch, as plain values."""
        flags = dict(flag.removeprefix("--").split("=", 1) for flag in self._flags)
        return {
            "videos": f"{len(self._videos)} with the digest {self._digest}",
            "clips_per_video": self._per_video,
            "random_frames": not self._recipe["Views"],
            **{keyword: self._recipe[field] for field, keyword in _KEYWORDS.items()},
            **{name.replace("-", "_"): value for name, value in flags.items() if name not in _NOT_SETTINGS},
        }

    def read(self, numbers: Sequence[int], epoch: int, *, must_fill: bool) -> list[RandomClip | InputError]:
        """Reads clips in one request. With `must_fill` and on_error="warn", another video stands in for a bad one."""
        videos = [number // self._per_video for number in numbers]
        clips = self._read_of(videos, numbers, epoch)
        if must_fill and self._on_error == "warn":
            return [self._or_stand_in(clip, number, epoch) for clip, number in zip(clips, numbers, strict=True)]
        return clips

    def _or_stand_in(self, clip: RandomClip | InputError, number: int, epoch: int) -> RandomClip:
        """Tries the next video, and then random ones, since a whole run of videos may be missing."""
        if isinstance(clip, RandomClip):
            return clip
        count = len(self._videos)
        further = random.Random(f"{epoch} {number}").sample(range(2, count), min(max(count - 2, 0), _MAX_STAND_INS))
        for step in [1, *further]:
            handle(clip, "warn")
            [clip] = self._read_of([(number // self._per_video + step) % count], [number], epoch)
            if isinstance(clip, RandomClip):
                return clip
        raise clip

    def _read_of(self, videos: list[int], numbers: Sequence[int], epoch: int) -> list[RandomClip | InputError]:
        readable = [place for place, video in enumerate(videos) if "error" not in self._videos[video]]
        request = {
            "call": "random clips",
            "flags": self._flags,
            "inputs": [self._videos[videos[place]] for place in readable],
            "dataset": {"recipe": {**self._recipe, "Epoch": epoch}, "numbers": [numbers[place] for place in readable]},
        }
        with Reader(request, _batch_and_flip) as reader:
            return [self._next_clip(reader, video) for video in videos]

    def _next_clip(self, reader: Reader[tuple[Batch, bool]], video: int) -> RandomClip | InputError:
        if "error" in self._videos[video]:
            return self._error_of(video)
        try:
            return RandomClip(*next(reader), video)
        except InputError as error:
            return error


def _batch_and_flip(event: Event, sources: list[str]) -> tuple[Batch, bool]:
    return Batch({**event, "value": event["value"]["batch"]}, sources), event["value"]["flip"]


# The fields of Go's ClipRecipe that a keyword gives.
_KEYWORDS = {
    "Length": "length",
    "Segments": "segments",
    "CropArea": "crop_area",
    "CropRatio": "crop_ratio",
    "CropShorterSide": "crop_shorter_side",
    "FlipChance": "flip_chance",
    "Seed": "seed",
}


def _take_recipe(given: dict[str, Any], clips_per_video: int) -> dict[str, Any]:
    """Removes the options that become Go's ClipRecipe, which checks their values."""
    segments = given.pop("segments", None)
    length = given.pop("length", segments or given.get("count"))
    if length is None:
        raise TypeError("give length, the number of frames in a clip")
    if isinstance(segments, bool) or segments not in (None, length):
        raise ValueError(f"segments {segments}: want the number of segments, which must equal length")
    if isinstance(given.get("shorter_side"), Sequence):
        raise TypeError("shorter_side is one number: for a random one, with a random crop, give crop_shorter_side")
    return {
        "Length": positive("length", length),
        "Segments": segments is not None,
        "Views": 0 if given.pop("random_frames", True) else clips_per_video,
        "CropArea": _take_range(given, "crop_area", float),
        "CropRatio": _take_range(given, "crop_ratio", float),
        "CropShorterSide": _take_range(given, "crop_shorter_side", operator.index),
        "FlipChance": _finite("flip_chance", float(given.pop("flip_chance", 0))),
        "Seed": operator.index(given.pop("seed", 0)) % 2**64,
    }


def _take_range(given: dict[str, Any], name: str, number: Any) -> list[float] | None:  # noqa: ANN401
    if name not in given:
        return None
    pair = given.pop(name)
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise TypeError(f"{name} {pair}: ranges are pairs, of a minimum and a maximum")
    if not any(pair):  # Go takes this for the default
        raise ValueError(f"{name} {pair}: want a minimum above 0, and then a maximum")
    return [_finite(name, number(bound)) for bound in pair]


def _finite(name: str, value: float) -> float:
    """JSON cannot carry the other values to Go's checks."""
    if not abs(value) < float("inf"):
        raise ValueError(f"{name} cannot be {value}")
    return value


def _take_classes(given: dict[str, Any]) -> list[str]:
    classes = given.pop("classes", [])
    if isinstance(classes, str | set | os.PathLike):
        raise TypeError("classes is a sequence of names, in the order of their indexes")
    return [str(name) for name in classes]


def _take_finding(given: dict[str, Any], labels: Labels | None, classes: list[str]) -> dict[str, Any]:
    """Removes the options that become Go's source.Dataset. Go never sees the labels that the caller gives."""
    are_callers = labels is not None and not isinstance(labels, str)
    return {
        "root": encode_name(given.pop("root", "")),
        "labels": labels if isinstance(labels, str) else "",
        "label_column": str(given.pop("label_column", "")),
        "classes": [] if are_callers else [encode_name(name) for name in classes],
    }
