"""Paths, bytes and file objects, as the library is told of them."""

import ctypes
import io
import os
from collections.abc import Iterable
from typing import Any, Protocol

from vidinfer._native import encode_name
from vidinfer._options import Path, names_of


class SeekableFile(Protocol):
    def read(self, size: int, /) -> bytes: ...
    def seek(self, offset: int, whence: int = ..., /) -> int: ...


Source = Path | bytes | bytearray | memoryview | SeekableFile
Sources = Source | Iterable[Source]

# PATH_MAX. Bytes are a file's contents, unless they name a file that exists.
_MAX_PATH_BYTES = 4096


class Loans:
    """The bytes and file objects of one request. The library may use them for as long as this is kept."""

    def __init__(self) -> None:
        self._objects: dict[int, Any] = {}
        self._described: dict[int, dict[str, Any]] = {}
        self.raised: dict[str, Exception] = {}
        """What a file object has raised, by its name."""

    def describe(self, sources: Any) -> dict[str, Any]:  # noqa: ANN401
        """Gives a request's fields for one source or several."""
        is_one = isinstance(sources, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(sources, "read")
        paths, lent = [], []
        for source in [sources] if is_one else sources:
            if _is_path(source):
                paths += names_of(source)
            else:
                paths.append("")
                lent.append(self._described.get(id(source)) or self._lend(source))
        return {"paths": paths, "lent": lent}

    def _lend(self, source: Any) -> dict[str, Any]:  # noqa: ANN401
        key = id(source)
        if isinstance(source, bytes | bytearray | memoryview):
            data = bytes(source)  # a copy only of what could change
            name, size, address = "bytes", len(data), ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value
        else:
            data, name, size, address = source, _name_of(source), _size_of(source), 0
        self._objects[key] = (data, name, source)
        self._described[key] = {"id": key, "name": encode_name(name), "size": size, "address": address}
        return self._described[key]

    def read(self, key: int, offset: int, size: int) -> bytes:
        """Gives fewer bytes only at the file's end."""
        file, name, _ = self._objects[key]
        try:
            file.seek(offset)
            data = bytearray()
            while len(data) < size and (more := file.read(size - len(data))):
                data += more
            return bytes(data)
        except Exception as error:
            self.raised[name] = error
            raise


def _is_path(source: object) -> bool:
    if isinstance(source, bytes):
        return len(source) < _MAX_PATH_BYTES and os.path.exists(source)
    return isinstance(source, str | os.PathLike)


def _name_of(file: object) -> str:
    name = getattr(file, "name", None)
    return name if isinstance(name, str) and name and "://" not in name else "file object"


def _size_of(file: Any) -> int:  # noqa: ANN401
    if not hasattr(file, "read"):
        raise TypeError(f"want a path, a URL, bytes or a file object, and not {type(file).__name__}")
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file is open as text: open a video with mode 'rb', and for a list of inputs put @ before its name")
    if not hasattr(file, "seek") or hasattr(file, "seekable") and not file.seekable():
        raise TypeError("the file object cannot seek: give its bytes instead")
    size = file.seek(0, os.SEEK_END)
    return int(file.tell() if size is None else size)
