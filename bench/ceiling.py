"""Many 1080p inputs on a GPU, beside decoding alone: to 640x640 f16, --motion or --model. Arguments go to `vidinfer bench`."""

import subprocess
import sys

from common import LETTERBOX, VIDINFER, looped

INPUTS = 14

inputs = [looped(8)] * INPUTS
tensor = [] if "--model" in sys.argv else [*LETTERBOX, "--dtype", "f16"]
subprocess.run([VIDINFER, "bench", *inputs, *tensor, "--decode", "nvdec", *sys.argv[1:]], check=True)
