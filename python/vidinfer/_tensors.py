"""Tensors that other libraries take through DLPack."""

from typing import Any

from vidinfer._native import Event, library

# DLPack's device types, and its number for CUDA's default stream.
_CPU, _CUDA = 1, 2
_LEGACY_STREAM = 1
# Who a capsule is for. python/native/dlpack.h has the same numbers.
_HOLDER, _DEFAULT_STREAM, _OTHER_STREAM = range(3)

Box = tuple[int, int, int, int]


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
        self._hold = library().capsule(self._handle, False, _HOLDER)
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
        wants_other_device = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
        if copy or wants_other_device:
            raise BufferError(f"the tensor is lent where it lies, on {self.device}: take it there, and then copy it")
        is_versioned = max_version is not None and max_version[0] >= 1
        user = _DEFAULT_STREAM if stream in (None, _LEGACY_STREAM) else _OTHER_STREAM
        return library().capsule(self._handle, is_versioned, user)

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


class _Rows(Tensor):
    sources: list[str]
    inputs: list[int]
    """The index of each row's input in Reader.sources."""
    frames: list[int]
    times: list[float]
    """Seconds since each input's first picture."""
    dropped: list[int]
    """How many frames of a live input were lost before each row."""
    gaps: list[bool]
    """True where a live input starts afresh."""

    def __init__(self, event: Event, sources: list[str]) -> None:
        super().__init__(event["tensors"][0])
        rows = event["value"]
        self.inputs = rows["inputs"]
        self.sources = [sources[index] for index in self.inputs]
        self.frames = rows["frames"]
        self.times = [float(time) for time in rows["times"]]
        self.dropped = rows["dropped"]
        self.gaps = rows["gaps"]


class Batch(_Rows):
    """A tensor with one row for each frame. Each list has an item for each row."""

    picture_boxes: list[Box]
    """The part of each picture that was used, as x1, y1, x2, y2."""
    tensor_boxes: list[Box]
    """Where each picture box lies in the tensor. Padding surrounds the box, and with fit="crop" the box overhangs."""

    def __init__(self, event: Event, sources: list[str]) -> None:
        super().__init__(event, sources)
        self.picture_boxes = [tuple(box) for box in event["value"]["picture_boxes"]]
        self.tensor_boxes = [tuple(box) for box in event["value"]["tensor_boxes"]]


class MotionBatch(_Rows):
    """Vectors in quarter pixels, as int16 [pair, row, column, 2]. The lists describe each pair's later frame."""

    costs: Tensor
    """uint16 [pair, row, column]."""
    activity: list[float]
    cuts: list[bool]

    def __init__(self, event: Event, sources: list[str]) -> None:
        super().__init__(event, sources)
        self.costs = Tensor(event["tensors"][1])
        self.cuts = event["value"]["cuts"]
        self.activity = [float(share) for share in event["value"]["activity"]]
