"""Many 1080p inputs on a GPU, to 640x640 f16 or with --motion, beside decoding alone. Arguments go to `vidinfer bench`."""

import subprocess
import sys

from common import LETTERBOX, VIDINFER, looped

INPUTS = 14

inputs = [looped(8)] * INPUTS
subprocess.run([VIDINFER, "bench", *inputs, *LETTERBOX, "--dtype", "f16", "--decode", "nvdec", *sys.argv[1:]], check=True)
