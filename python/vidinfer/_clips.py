"""Random clips from one video."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from random import Random
from typing import Any

from vidinfer._errors import InputError
from vidinfer._read import Info, Input, Reader, only, probe_input, unselected, window
from vidinfer._tensors import Batch

_SECOND = 10**9


def _crop_held(clip: Batch, roi: list[int], each: Input) -> bool:
    """A drawn crop must lie whole in every frame. The input's own need not."""
    return roi == each["roi"] or set(clip.picture_boxes) == {tuple(roi)}


@dataclass
class Drawer:
    """What a clip is, for a file and a source of chance, does not depend on what was read before."""

    flags: list[str]
    length: int
    every: int
    fps: Fraction | None
    # Frames that are spread over the whole video have no start to draw.
    spread: bool
    crop_area: tuple[float, float] | None
    crop_ratio: tuple[float, float]
    _infos: dict[str, Info] = field(default_factory=dict)
    _ends: dict[str, list[tuple[int, float]]] = field(default_factory=dict)

    def _by_headers(self, each: Input, chance: Random) -> tuple[Info, list[int], Input | None]:
        """Gives the crop, and the clip's input unless the headers lack a length. They are right about most files."""
        if each["path"] not in self._infos or "error" in each:
            self._infos[each["path"]] = probe_input(each, self.flags)
        info = self._infos[each["path"]]
        roi = self._crop(each["roi"], info, chance)
        if not info.duration and not self.spread:
            return info, roi, None
        return info, roi, {**each, "start": self._start(*window(each, info), info, chance), "roi": roi}

    def _is_whole(self, clip: Batch, roi: list[int], each: Input) -> bool:
        return (self.spread or len(set(clip.frames)) == self.length) and _crop_held(clip, roi, each)

    def draw_many(self, draws: list[tuple[Input, Random, bool]]) -> list[Batch | None]:
        """Gives what `draw` would for each, from one request. Where the headers prove wrong or an input fails, it gives None."""
        asked: dict[int, dict[str, Any]] = {}
        for place, (each, chance, flip) in enumerate(draws):
            with suppress(InputError):
                if own := self._by_headers(each, chance)[2]:
                    asked[place] = {"call": "clip", "inputs": [own], "flags": self.flags, "length": self.length, "flip": flip}
        clips: list[Batch | None] = [None] * len(draws)
        with Reader({"call": "clips", "clips": list(asked.values()), "flags": self.flags}, Batch) as reader:
            for place, request in asked.items():
                with suppress(InputError):
                    if self._is_whole(clip := next(reader), request["inputs"][0]["roi"], draws[place][0]):
                        clips[place] = clip
        return clips

    def draw(self, each: Input, chance: Random, flip: bool) -> Batch:
        info, roi, own = self._by_headers(each, chance)
        if own:
            with suppress(InputError):
                if self._is_whole(clip := self._read(own, self.flags, flip), roi, each):
                    return clip
        own, flags = self._measured(each, info, chance)
        try:
            clip = self._read({**own, "roi": roi}, flags, flip)
            if _crop_held(clip, roi, each):
                return clip
        except InputError:
            if roi == each["roi"]:
                raise
        return self._read(own, flags, flip)  # the picture is smaller there than at its start

    def _read(self, own: Input, flags: list[str], flip: bool) -> Batch:
        return only(Reader({"call": "clip", "inputs": [own], "flags": flags, "length": self.length, "flip": flip}, Batch))

    def _start(self, start: int, end: int, info: Info, chance: Random) -> int:
        """A time stands for the next frame, so the first frame's share lies before it."""
        frame = 1 / (info.frame_rate or 25)
        step = max(float(1 / self.fps), frame) if self.fps else frame * self.every
        room = end - start - math.ceil((self.length - 1) * step * _SECOND)
        return start if self.spread else start + max(chance.randrange(max(room, 1)) - int(frame * _SECOND), 0)

    def _measured(self, each: Input, info: Info, chance: Random) -> tuple[Input, list[str]]:
        if self.spread:
            return each, self.flags
        flags, key = unselected(self.flags), repr(each)
        if key not in self._ends:
            edges = {"call": "clip", "inputs": [{**each, "roi": [0] * 4}], "flags": [*flags, "--count=2", "--size=8x8"]}
            ends = only(Reader(edges, Batch))
            self._ends[key] = list(zip(ends.frames, ends.times, strict=True))
        (first, _), (last, latest) = self._ends[key]
        if self.fps:
            end = int((latest + 1 / (info.frame_rate or 25)) * _SECOND)
            return {**each, "start": self._start(each["start"], end, info, chance)}, self.flags
        start = chance.randint(first, max(last - (self.length - 1) * self.every, first))
        return each, [*flags, "--frames=" + ",".join(map(str, range(start, last + 1, self.every)[: self.length]))]

    def _crop(self, roi: list[int], info: Info, chance: Random) -> list[int]:
        if self.crop_area is None:
            return roi
        left, top, right, bottom = roi if any(roi) else (0, 0, info.width, info.height)
        left, top = max(left, 0), max(top, 0)
        width, height = min(right, info.width) - left, min(bottom, info.height) - top
        if min(width, height) < 1:
            return roi  # reading it says what is wrong
        area = width * height * chance.uniform(*self.crop_area)
        ratio = math.exp(chance.uniform(*map(math.log, self.crop_ratio))) / info.pixel_aspect
        # One that does not fit shrinks, and keeps its shape.
        across = min(math.sqrt(area * ratio), width, height * ratio)
        across, down = max(round(across), 1), max(round(across / ratio), 1)
        left, top = left + chance.randint(0, width - across), top + chance.randint(0, height - down)
        return [left, top, left + across, top + down]
