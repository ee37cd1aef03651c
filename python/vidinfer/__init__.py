"""Video to tensors, without the pixels leaving the GPU."""

from vidinfer._batches import Batch
from vidinfer._errors import Error, InputError, InputWarning
from vidinfer._infer import InferOptions, infer
from vidinfer._motion import MotionBatch, MotionOptions, Region, motion
from vidinfer._options import Options
from vidinfer._read import Clip, Info, Reader, probe, read, read_clip, read_clips
from vidinfer._results import Event, Prediction, Result
from vidinfer._shots import Shot, shots
from vidinfer._tensors import Tensor
from vidinfer._video import Video

__version__ = "0.2.0"
__all__ = [
    "Batch",
    "Clip",
    "Error",
    "Event",
    "InferOptions",
    "Info",
    "InputError",
    "InputWarning",
    "MotionBatch",
    "MotionOptions",
    "Options",
    "Prediction",
    "Reader",
    "Region",
    "Result",
    "Shot",
    "Tensor",
    "Video",
    "infer",
    "motion",
    "probe",
    "read",
    "read_clip",
    "read_clips",
    "shots",
]
