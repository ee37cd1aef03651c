"""Finds the inference engines that pip has installed, for the command and for `infer`."""

import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from vidinfer._native import encode_name, library

_ONNXRUNTIME = "VIDINFER_ONNXRUNTIME"


def _files_of(package: str, pattern: str) -> list[str]:
    """Lists files of a package without importing it. A namespace package, such as nvidia, may have several folders."""
    spec = find_spec(package)
    folders = spec.submodule_search_locations if spec else None
    return [str(path) for folder in folders or [] for path in sorted(Path(folder).glob(pattern))]


def _cuda_folders() -> list[str]:
    """cuDNN for CUDA 12 has the same folder and names as cuDNN for CUDA 13, so it counts only beside CUDA 13."""
    cuda = _files_of("nvidia", "cu13/lib")
    return cuda + _files_of("nvidia", "cudnn/lib") if cuda else []


def locations() -> dict[str, str]:
    """Returns the environment variables that name the libraries. A variable that the user has set keeps its value."""
    installed = {
        _ONNXRUNTIME: _files_of("onnxruntime", "capi/libonnxruntime.so*")[:1],
        "VIDINFER_OPENVINO": _files_of("openvino", "libs/libopenvino_c.so*")[:1],
        "VIDINFER_CUDA_LIBRARIES": _cuda_folders(),
    }
    return {variable: os.environ.get(variable) or os.pathsep.join(paths) for variable, paths in installed.items()}


def prepare() -> dict[str, str]:
    """Makes the engines ready for use in this process, and returns their locations for a request."""
    if _files_of("onnxruntime", "capi/libonnxruntime_providers_cuda.so") and not os.environ.get(_ONNXRUNTIME):
        _share_onnxruntime()
    return {variable: encode_name(path) for variable, path in locations().items()}


def _share_onnxruntime() -> None:
    """Gives the library the copy of ONNX Runtime that is built into Python's module.

    The CUDA provider serves only one copy in a process, and the caller may have sessions of their own.
    """
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime = import_module("onnxruntime")
    release = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
    if release < (1, 23):  # the module then keeps its OrtEnv to itself, and allows no second one
        return
    library()  # this keeps the library loaded, since ONNX Runtime closes it again
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(str(Path(__file__).with_name("lib") / "libvidinfer.so"))
