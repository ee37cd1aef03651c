"""Matches the labels that a caller gives to a dataset's videos."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

Labels = Literal["folders", "list"] | Sequence[Any] | Mapping[Any, Any] | Callable[[str], Any]


def match_labels(labels: Any, sources: list[str], arguments: list[int], bad: set[int]) -> list[Any]:  # noqa: ANN401
    """Returns a label for each video. `arguments` has the index of the path that gave each video.

    The videos in `bad`, such as a list's bad lines, never give a sample, and so need no label.
    """
    if hasattr(labels, "to_dict") and not hasattr(labels, "columns") and isinstance(next(iter(labels.index), 0), str):
        labels = labels.to_dict()  # a pandas Series whose index has the videos' names
    if isinstance(labels, Mapping):
        labels = _finder(labels)
    if callable(labels):
        return [None if index in bad else labels(source) for index, source in enumerate(sources)]
    if isinstance(labels, set | bytes | os.PathLike) or hasattr(labels, "columns") or not hasattr(labels, "__len__"):
        wanted = "'folders', 'list', a sequence, a mapping or a function"
        raise TypeError(f"labels: want {wanted}, and not {type(labels).__name__}")
    in_order, paths = list(labels), len(set(arguments))
    if len(in_order) == len(sources):
        return in_order
    if len(in_order) == paths:
        return [in_order[argument] for argument in arguments]
    wanted = f"one for each of the {paths} paths, or of the {len(sources)} videos in them"
    raise ValueError(f"there are {len(in_order)} labels: want {wanted}")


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
