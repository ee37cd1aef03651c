"""Runs the `vidinfer` command, which the wheel carries."""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

# For each engine's environment variable: the package that pip installs, and the path of the library in that package.
_ENGINES = {
    "VIDINFER_ONNXRUNTIME": ("onnxruntime", "capi/libonnxruntime.so*"),
    "VIDINFER_OPENVINO": ("openvino", "libs/libopenvino_c.so*"),
}


def _installed_engines() -> dict[str, str]:
    found = {}
    for variable, (package, pattern) in _ENGINES.items():
        spec = find_spec(package)
        if not spec or not spec.origin:
            continue
        library = next(Path(spec.origin).parent.glob(pattern), None)
        if library:
            found[variable] = str(library)
    return found


def main() -> None:
    # Python ignores these signals, and the command would inherit that setting.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("bin") / "vidinfer"
    os.execve(program, ["vidinfer", *sys.argv[1:]], _installed_engines() | dict(os.environ))


if __name__ == "__main__":
    main()
