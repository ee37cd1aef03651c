"""Tensors that other libraries take through DLPack."""

from typing import Any

from vidinfer._errors import Error
from vidinfer._native import library

# DLPack's device types, and its number for CUDA's default stream.
_CPU, _CUDA = 1, 2
_LEGACY_STREAM = 1
# Who a capsule is for. python/native/dlpack.h has the same numbers.
_HOLDER, _DEFAULT_STREAM, _OTHER_STREAM = range(3)


class Tensor:
    """Memory that PyTorch, CuPy, JAX or NumPy takes without a copy, by its from_dlpack.

    The memory is reused once this object and every array made from it are gone, and the consumer's queued work is done.
    """

    shape: tuple[int, ...]
    dtype: str
    device: str
    """Either "cpu" or "cuda:N"."""
    address: int

    def __init__(self, described: dict[str, Any]) -> None:
        self._handle, self._gpu = described["handle"], described["gpu"]
        # A capsule owns the tensor, and frees it in C. A finalizer in Python would swallow a
        # Ctrl-C that interrupted it.
        self._hold = library().capsule(self._handle, False, _HOLDER, False)
        library().release(self._handle)
        self.shape = tuple(described["shape"])
        self.dtype = described["dtype"]
        self.address = described["address"]
        self.device = "cpu" if self._gpu < 0 else f"cuda:{self._gpu}"

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_CPU, 0) if self._gpu < 0 else (_CUDA, self._gpu)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:  # noqa: ANN401
        own_device = self.__dlpack_device__()
        device = own_device if dl_device is None else tuple(dl_device)
        moves = device != own_device
        if moves and device != (_CPU, 0):
            raise BufferError(f"the tensor is on {self.device}, and can move only to the host: take it, then move it")
        if moves and copy is False:
            raise BufferError(f"the tensor is on {self.device}, and cannot move to the host without a copy")
        lent = self._copy(to_host=moves) if copy or moves else self
        is_versioned = max_version is not None and max_version[0] >= 1
        user = _DEFAULT_STREAM if stream in (None, _LEGACY_STREAM) else _OTHER_STREAM
        return library().capsule(lent._handle, is_versioned, user, lent is not self)

    def _copy(self, *, to_host: bool) -> "Tensor":
        native = library()
        event = native.decode(native.copy(self._handle, to_host))
        if event["kind"] != "result":
            raise Error(event["message"])
        return Tensor(event["tensors"][0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:  # noqa: ANN401
        import numpy

        array = numpy.from_dlpack(self)
        if copy is False and dtype is not None and array.dtype != dtype:
            raise ValueError(f"the tensor is {array.dtype}, and cannot be {numpy.dtype(dtype)} without a copy")
        return numpy.array(array, dtype) if copy else numpy.asarray(array, dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<vidinfer.{type(self).__name__} {self.dtype}{list(self.shape)} on {self.device}>"

    def __reduce__(self) -> str:
        raise TypeError("a vidinfer tensor cannot be copied or pickled: give it to from_dlpack, and copy that")
