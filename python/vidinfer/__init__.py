"""Video to tensors, without the pixels leaving the GPU."""

from vidinfer._errors import Error, InputError, InputWarning
from vidinfer._options import MotionOptions, Options
from vidinfer._read import Info, Reader, motion, probe, read, read_clip
from vidinfer._tensors import Batch, MotionBatch, Tensor

__version__ = "0.1.0"
__all__ = [
    "Batch",
    "Error",
    "Info",
    "InputError",
    "InputWarning",
    "MotionBatch",
    "MotionOptions",
    "Options",
    "Reader",
    "Tensor",
    "motion",
    "probe",
    "read",
    "read_clip",
]
