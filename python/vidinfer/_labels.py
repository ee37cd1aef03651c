"""Matches the labels that a caller gives to a dataset's videos."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

Labels = Literal["folders", "list"] | Sequence[Any] | Mapping[Any, Any] | Callable[[str], Any]


def match_labels(labels: Any, sources: list[str], listing: dict[str, Any], classes: list[str] | None) -> list[Any]:  # noqa: ANN401
    """Returns a label for each video of a listing. A missing video never gives a sample, and so needs no label."""
    missing = {index for index, video in enumerate(listing["videos"]) if "error" in video}
    matched = _match(labels, sources, listing, missing)
    index_of = _indexer(classes) if classes else None
    for index, source in enumerate(sources):
        try:
            if _is_blank(matched[index]):
                raise ValueError(f"{source} has no label: labels gives {matched[index]!r}")
            if index_of:
                matched[index] = index_of(source, matched[index])
        except ValueError:
            if index not in missing:
                raise
            matched[index] = None
    return matched


def _match(labels: Any, sources: list[str], listing: dict[str, Any], missing: set[int]) -> list[Any]:  # noqa: ANN401
    if hasattr(labels, "to_dict") and not hasattr(labels, "columns") and isinstance(next(iter(labels.index), 0), str):
        labels = labels.to_dict()  # a pandas Series whose index has the videos' names
    if isinstance(labels, Mapping):
        labels = _finder(labels)
    if callable(labels):
        return [None if index in missing else labels(source) for index, source in enumerate(sources)]
    if isinstance(labels, set | bytes | os.PathLike) or hasattr(labels, "columns") or not hasattr(labels, "__len__"):
        wanted = "'folders', 'list', a sequence, a mapping or a function"
        raise TypeError(f"labels: want {wanted}, and not {type(labels).__name__}")
    in_order, arguments = list(labels), listing["arguments"]
    paths = len(set(arguments))
    if len(in_order) == paths:
        return [in_order[argument] for argument in arguments]
    wanted = f"there are {len(in_order)} labels: want one for each path, of which there are {paths}"
    if listing["has_folders"]:
        advice = "give labels as a mapping or a function, or give a list of the files in place of the folder"
        raise ValueError(f"{wanted}. A folder's videos may not be in the order of your labels, so {advice}")
    if len(in_order) != len(sources):
        raise ValueError(wanted if paths == len(sources) else f"{wanted}, or for each of the {len(sources)} videos")
    return in_order


def _plain(label: Any) -> Any:  # noqa: ANN401
    """Turns a scalar of NumPy or PyTorch into Python's."""
    return label.item() if getattr(label, "ndim", None) == 0 else label


def _is_blank(label: object) -> bool:
    """Knows what Python, NumPy and pandas put in an empty cell."""
    label = _plain(label)
    if isinstance(label, float):
        return math.isnan(label)
    if isinstance(label, str):
        return not label
    return label is None or type(label).__name__ in ("NAType", "NaTType")


def _indexer(classes: list[str]) -> Callable[[str, Any], int]:
    """Returns a function that gives a label's index. As in a list, a number is an index unless classes are numbers."""
    indexes = {name: index for index, name in enumerate(classes)}
    if len(indexes) < len(classes):
        raise ValueError("two of the classes have the same name")
    has_numbers = any(name.lstrip("-").isdecimal() for name in classes)

    def index_of(source: str, label: object) -> int:
        label = _plain(label)
        if str(label) in indexes:
            return indexes[str(label)]
        if isinstance(label, int) and not has_numbers and 0 <= label < len(classes):
            return int(label)
        raise ValueError(f"{source}: its label {label!r} is not among the {len(classes)} classes")

    return index_of


def _finder(labels: Mapping[Any, Any]) -> Callable[[str], Any]:
    """Returns a function that finds a video's label by its path, or by the longest end of its path that is a key."""
    by_key = {os.path.normpath(str(key)): label for key, label in labels.items()}
    owners: dict[str, str] = {}

    def find(source: str) -> Any:  # noqa: ANN401
        path = os.path.abspath(source)
        parts = path.split(os.sep)
        ends = (os.sep.join(parts[start:]) for start in range(len(parts)))
        keys = (os.path.normpath(source), *(key for end in ends for key in (end, os.path.splitext(end)[0])))
        key = next((key for key in keys if key in by_key), None)
        if key is None:
            raise ValueError(f"labels has no key for {source}: want its path, or its name")
        if owners.setdefault(key, path) != path:
            raise ValueError(f"the key {key!r} of labels fits both {owners[key]} and {path}: give more of each path")
        return by_key[key]

    return find
