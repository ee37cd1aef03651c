"""Random clips from one video."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from random import Random
from typing import Any, NamedTuple

from vidinfer._batches import Batch
from vidinfer._errors import InputError
from vidinfer._inputs import probe_input, time_range, without_selection
from vidinfer._read import Info, Input, Reader, single_result

_SECOND = 10**9
_ASSUMED_FRAME_RATE = 25


class _Plan(NamedTuple):
    """A clip that was chosen from a video's headers alone."""

    info: Info
    roi: list[int]
    clip: Input | None
    """The video with the clip's start and crop, or None if the headers give no length."""


@dataclass
class ClipSampler:
    """Reads random clips. A clip depends only on its video and its generator, and not on what was read before."""

    flags: list[str]
    length: int
    every: int
    fps: Fraction | None
    spread: bool
    """True if a clip's frames are spread over the whole video, so that it has no random start."""
    crop_area: tuple[float, float] | None
    crop_ratio: tuple[float, float]
    _infos: dict[str, Info] = field(default_factory=dict)
    _ends: dict[str, list[tuple[int, float]]] = field(default_factory=dict)

    def sample(self, video: Input, rng: Random, flip: bool) -> Batch:
        """Reads one clip. It trusts the headers first, and finds the video's real length if they prove wrong."""
        plan = self._plan_from_headers(video, rng)
        if plan.clip:
            with suppress(InputError):
                clip = self._read(plan.clip, self.flags, flip)
                if self._is_complete(clip, plan.roi, video):
                    return clip
        measured, flags = self._plan_from_frames(video, plan.info, rng)
        try:
            clip = self._read({**measured, "roi": plan.roi}, flags, flip)
            if _crop_fits(clip, plan.roi, video):
                return clip
        except InputError:
            if plan.roi == video["roi"]:
                raise
        # The picture is smaller here than at the video's start, so the random crop is left out.
        return self._read(measured, flags, flip)

    def sample_many(self, wanted: list[tuple[Input, Random, bool]]) -> list[Batch | None]:
        """Reads the clips that `sample` would, in one request. None stands for a failure, or for wrong headers."""
        requests: dict[int, dict[str, Any]] = {}
        for place, (video, rng, flip) in enumerate(wanted):
            with suppress(InputError):
                plan = self._plan_from_headers(video, rng)
                if plan.clip:
                    requests[place] = self._request(plan.clip, self.flags, flip)
        clips: list[Batch | None] = [None] * len(wanted)
        with Reader({"call": "clips", "clips": list(requests.values()), "flags": self.flags}, Batch) as reader:
            for place, request in requests.items():
                with suppress(InputError):
                    clip = next(reader)
                    if self._is_complete(clip, request["inputs"][0]["roi"], wanted[place][0]):
                        clips[place] = clip
        return clips

    def _request(self, clip: Input, flags: list[str], flip: bool) -> dict[str, Any]:
        return {"call": "clip", "inputs": [clip], "flags": flags, "length": self.length, "flip": flip}

    def _read(self, clip: Input, flags: list[str], flip: bool) -> Batch:
        return single_result(Reader(self._request(clip, flags, flip), Batch))

    def _is_complete(self, clip: Batch, roi: list[int], video: Input) -> bool:
        """A clip that runs past the video's end repeats its last frame, and so has too few distinct frames."""
        has_every_frame = self.spread or len(set(clip.frames)) == self.length
        return has_every_frame and _crop_fits(clip, roi, video)

    def _plan_from_headers(self, video: Input, rng: Random) -> _Plan:
        if video["path"] not in self._infos or "error" in video:
            self._infos[video["path"]] = probe_input(video, self.flags)
        info = self._infos[video["path"]]
        roi = self._random_crop(video["roi"], info, rng)
        if not info.duration and not self.spread:
            return _Plan(info, roi, None)
        start = self._random_start(*time_range(video, info), info, rng)
        return _Plan(info, roi, {**video, "start": start, "roi": roi})

    def _plan_from_frames(self, video: Input, info: Info, rng: Random) -> tuple[Input, list[str]]:
        """Chooses a clip between the video's real first and last frames, and returns the clip's input and flags."""
        if self.spread:
            return video, self.flags
        (first, _), (last, last_time) = self._first_and_last_frames(video)
        if self.fps:
            end = int((last_time + _frame_seconds(info)) * _SECOND)
            return {**video, "start": self._random_start(video["start"], end, info, rng)}, self.flags
        start = rng.randint(first, max(last - (self.length - 1) * self.every, first))
        frames = range(start, last + 1, self.every)[: self.length]
        return video, [*without_selection(self.flags), "--frames=" + ",".join(map(str, frames))]

    def _first_and_last_frames(self, video: Input) -> list[tuple[int, float]]:
        """Returns the number and the time of each of the two frames."""
        key = repr(video)
        if key not in self._ends:
            uncropped = {**video, "roi": [0] * 4}
            flags = [*without_selection(self.flags), "--count=2", "--size=8x8"]
            ends = single_result(Reader({"call": "clip", "inputs": [uncropped], "flags": flags}, Batch))
            self._ends[key] = list(zip(ends.frames, ends.times, strict=True))
        return self._ends[key]

    def _random_start(self, start: int, end: int, info: Info, rng: Random) -> int:
        if self.spread:
            return start
        frame = _frame_seconds(info)
        step = max(float(1 / self.fps), frame) if self.fps else frame * self.every
        slack = end - start - math.ceil((self.length - 1) * step * _SECOND)
        # A start selects the next frame at or after it. Moving it back by a frame makes the first frame as likely as
        # any other.
        offset = rng.randrange(max(slack, 1)) - int(frame * _SECOND)
        return start + max(offset, 0)

    def _random_crop(self, roi: list[int], info: Info, rng: Random) -> list[int]:
        if self.crop_area is None:
            return roi
        left, top, right, bottom = roi if any(roi) else (0, 0, info.width, info.height)
        left, top = max(left, 0), max(top, 0)
        width, height = min(right, info.width) - left, min(bottom, info.height) - top
        if min(width, height) < 1:
            return roi  # reading the clip reports the bad region
        area = width * height * rng.uniform(*self.crop_area)
        ratio = math.exp(rng.uniform(*map(math.log, self.crop_ratio))) / info.pixel_aspect
        # A crop that does not fit shrinks, and keeps its shape.
        exact_width = min(math.sqrt(area * ratio), width, height * ratio)
        crop_width = max(round(exact_width), 1)
        crop_height = max(round(exact_width / ratio), 1)
        left += rng.randint(0, width - crop_width)
        top += rng.randint(0, height - crop_height)
        return [left, top, left + crop_width, top + crop_height]


def _frame_seconds(info: Info) -> float:
    return 1 / (info.frame_rate or _ASSUMED_FRAME_RATE)


def _crop_fits(clip: Batch, roi: list[int], video: Input) -> bool:
    """A random crop must lie wholly inside every frame. The region that the user gave for the video need not."""
    return roi == video["roi"] or set(clip.picture_boxes) == {tuple(roi)}
