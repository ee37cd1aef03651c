"""Expanded inputs, with which the Ray source plans its work."""

from vidinfer._errors import InputError
from vidinfer._native import decode_name
from vidinfer._read import Info, Input, Reader, info_of, single_result

_SELECTING = ("--every=", "--fps=", "--frames=", "--times=", "--tolerance=", "--count=", "--keyframes=", "--roi=")


def without_selection(flags: list[str]) -> list[str]:
    """Removes the flags that choose frames or a region."""
    return [flag for flag in flags if not flag.startswith(_SELECTING)]


def probe_input(video: Input, flags: list[str]) -> Info:
    """Describes the whole of an input, whatever its selection."""
    if "error" in video:
        source = decode_name(video["name"])
        raise InputError(f"{source}: {video['error']}", source)
    whole = {"path": video["path"], "name": video["name"]}
    return single_result(Reader({"call": "probe", "inputs": [whole], "flags": without_selection(flags)}, info_of))


def time_range(video: Input, info: Info) -> tuple[int, int]:
    """Returns the start and the end of an input's selection in nanoseconds, as far as its headers tell."""
    duration = round(info.duration * 1e9)
    known_ends = [end for end in (video["end"], duration) if end]  # 0 means no limit, or an unknown duration
    return video["start"], max(min(known_ends, default=0), video["start"])
