"""Runs the `vidinfer` command, which the wheel carries."""

import os
import signal
import sys
from pathlib import Path

from vidinfer._engines import locations


def main() -> None:
    # Python ignores these signals, and the command would inherit that setting.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("bin") / "vidinfer"
    os.execve(program, ["vidinfer", *sys.argv[1:]], os.environ | locations())


if __name__ == "__main__":
    main()
