"""Describes paths, bytes and file objects to the Go library."""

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

# PATH_MAX. Bytes are taken as a file's contents, unless they are the name of a file that exists.
_MAX_PATH_BYTES = 4096


class Loans:
    """The bytes and file objects of one request. The library may use them for as long as this object lives."""

    def __init__(self) -> None:
        self._objects: dict[int, Any] = {}
        self._described: dict[int, dict[str, Any]] = {}
        self.raised: dict[str, Exception] = {}
        """The exception that each file object raised, by the object's name."""

    def describe(self, sources: Any) -> dict[str, Any]:  # noqa: ANN401
        """Returns a request's fields for one source or several."""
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
            data = bytes(source)  # this copies a bytearray or a view, which could change, and does not copy bytes
            name = "bytes"
            size = len(data)
            address = ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value
        else:
            data = source
            name = _name_of(source)
            size = _size_of(source)
            address = 0
        # Keeping the source alive keeps its id from being reused.
        self._objects[key] = (data, name, source)
        self._described[key] = {"id": key, "name": encode_name(name), "size": size, "address": address}
        return self._described[key]

    def read(self, key: int, offset: int, size: int) -> bytes:
        """Reads from a file object. It returns fewer than `size` bytes only at the file's end."""
        file, name, _ = self._objects[key]
        try:
            file.seek(offset)
            data = bytearray()
            while len(data) < size:
                more = file.read(size - len(data))
                if not more:
                    break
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
        advice = "open a video with mode 'rb', and for a list of inputs put @ before its name"
        raise TypeError(f"the file is open as text: {advice}")
    if not hasattr(file, "seek") or (hasattr(file, "seekable") and not file.seekable()):
        raise TypeError("the file object cannot seek: give its bytes instead")
    size = file.seek(0, os.SEEK_END)
    return int(file.tell() if size is None else size)
