"""Times many 1080p inputs on a GPU, and compares the rate with that of decoding alone, which is the GPU's ceiling.

The job makes 640x640 f16 tensors, unless --motion or --model is given. All arguments go to `vidinfer bench`.
"""

import subprocess
import sys

from common import LETTERBOX, VIDINFER, looped

INPUTS = 14

inputs = [looped(8)] * INPUTS
tensor_flags = [] if "--model" in sys.argv else [*LETTERBOX, "--dtype", "f16"]
subprocess.run([VIDINFER, "bench", *inputs, *tensor_flags, "--decode", "nvdec", *sys.argv[1:]], check=True)
