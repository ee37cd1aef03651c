"""Collects the licences of the packages and modules in a bundle."""

import json
import re
import shutil
from pathlib import Path

from prefixes import DEPS, FFMPEG, ONNXRUNTIME, PACKING, POCL, ROOT, output

LICENCE_FILE = re.compile(r"(?i)licen[cs]e|notice|copying|e[dp]l-")


def add_licences(bundle: Path, originals: set[Path], program: Path) -> None:
    """Fills share/licences with the licence texts, and with an INDEX that has a line for each package and module."""
    folder = bundle / "share/licences"
    lines = _add_conda_licences(folder, originals) | _add_go_licences(folder, program)
    shutil.copyfile(ROOT / "LICENSE", folder / "vidinfer")
    (folder / "INDEX").write_text("".join(sorted(lines)))


def _add_conda_licences(folder: Path, originals: set[Path]) -> set[str]:
    """Copies the licences of the conda packages that the original files came from, and returns their lines of the index."""
    lines = set()
    for prefix in (FFMPEG, DEPS, POCL, ONNXRUNTIME, PACKING):
        for record in (prefix / "conda-meta").glob("*.json"):
            package = json.loads(record.read_text())
            if not any(prefix / name in originals for name in package["files"]):
                continue
            lines.add(f"{package['name']} {package['version']} (conda-forge build {package['build']}): {package.get('license')}\n")
            texts = Path(package["link"]["source"]) / "info/licenses"
            if texts.is_dir():
                shutil.copytree(texts, folder / package["name"], dirs_exist_ok=True)
    return lines


def _add_go_licences(folder: Path, program: Path) -> set[str]:
    """Copies the licences of Go and of the modules in the program, and returns the modules' lines of the index."""
    lines = set()
    for line in output("go", "version", "-m", program).splitlines():
        if not line.startswith("\tdep\t"):
            continue
        module, version = line.split()[1:3]
        lines.add(f"{module} {version}: see go/{module}\n")
        (folder / "go" / module).mkdir(parents=True, exist_ok=True)
        module_folder = Path(output("go", "list", "-m", "-f", "{{.Dir}}", module).strip())
        for text in module_folder.iterdir():
            if text.is_file() and LICENCE_FILE.match(text.name):
                shutil.copyfile(text, folder / "go" / module / text.name)
    shutil.copyfile(Path(output("go", "env", "GOROOT").strip()) / "LICENSE", folder / "go/LICENSE")
    return lines
