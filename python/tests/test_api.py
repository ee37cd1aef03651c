import inspect
import os
import typing
from pathlib import Path

import pytest

import vidinfer

LISTING = Path(__file__).resolve().parents[2] / "api/python.txt"


def parameters(name, function):
    yield f"{name}()"
    for place, p in enumerate(inspect.signature(function).parameters.values()):
        if p.name != "self":
            position = f" at {place}" if p.kind is p.POSITIONAL_OR_KEYWORD else ""
            default = "" if p.default is p.empty else f" = {p.default!r}"
            yield f"{name}({'**' * (p.kind is p.VAR_KEYWORD)}{p.name}{default}){position}"


def members(name, kind):
    yield f"{name} class"
    ours = [base for base in kind.__mro__ if base.__module__.startswith("vidinfer")]
    yield from (f"{name} is {base.__name__}" for base in kind.__bases__ if issubclass(base, BaseException))
    for base in ours:
        yield from (f"{name}.{field}" for field in inspect.get_annotations(base) if not field.startswith("_"))
        for member, value in vars(base).items():
            if inspect.isfunction(value) and value.__module__.startswith("vidinfer") and is_offered(name, member):
                yield from parameters(f"{name}.{member}", value)
            elif not member.startswith("_") and not typing.is_typeddict(kind):
                yield f"{name}.{member}"


def is_offered(name, member):
    # Users make only a dataset and a video themselves.
    protocols = ("__dlpack__", "__dlpack_device__", "__len__", "__iter__", "__next__", "__enter__", "__array__", "__getitem__")
    return not member.startswith("_") or member in protocols or (member == "__init__" and name.endswith(("Dataset", "Video")))


def offered():
    for module in (vidinfer, pytest.importorskip("vidinfer.ray"), pytest.importorskip("vidinfer.torch")):
        for name in module.__all__:
            value = getattr(module, name)
            yield from (members if inspect.isclass(value) else parameters)(f"{module.__name__}.{name}", value)


def test_the_api_is_the_one_that_is_listed():
    now = set(offered())
    if os.environ.get("VIDINFER_UPDATE_API"):
        LISTING.write_text("".join(f"{line}\n" for line in sorted(now)))
    assert now == set(LISTING.read_text().splitlines()), "see api/README.md"
