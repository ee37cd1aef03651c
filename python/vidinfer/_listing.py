"""Lists a dataset's videos without starting the Go runtime in this process, so that a loader can still fork."""

import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from vidinfer import _native
from vidinfer._errors import Error
from vidinfer._read import Reader, single_result

# The child imports this very package, wherever it was found.
_PROGRAM = "import sys; sys.path.insert(0, sys.argv[1]); from vidinfer._listing import serve; serve(sys.argv[2])"


def list_videos(request: dict[str, Any]) -> dict[str, Any]:
    """Returns the listing that python/native/dataset.go describes."""
    if _native._loaded and _native._loaded.is_usable():
        return _list_here(request)
    # A dataset goes on into PyTorch after its listing, where Python's exit must not find it.
    _native.reading_threads.add(threading.get_ident())
    _native.leave_if_exiting()
    # The request goes through a file, and the child keeps our descriptors, since a list may be @- or a shell's pipe.
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(request, file)
        file.flush()
        command = [sys.executable, "-S", "-P", "-c", _PROGRAM, str(Path(__file__).parents[1]), file.name]
        child = subprocess.run(command, capture_output=True, close_fds=False, check=False)
    _native.leave_if_exiting()
    if child.returncode != 0:
        raise Error(f"the process that lists the videos failed: {child.stderr.decode(errors='replace').strip()}")
    answer: dict[str, Any] = json.loads(child.stdout)
    if "usage error" in answer:
        raise ValueError(answer["usage error"])
    return answer


def _list_here(request: dict[str, Any]) -> dict[str, Any]:
    return single_result(Reader[dict[str, Any]](request, lambda event, _: event["value"]))


def serve(path: str) -> None:
    """The child's side of list_videos."""
    try:
        answer = _list_here(json.loads(Path(path).read_text()))
    except ValueError as error:
        answer = {"usage error": str(error)}
    print(json.dumps(answer))
