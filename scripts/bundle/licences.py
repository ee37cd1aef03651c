"""Collects the licences of what a bundle holds."""

import json
import re
import shutil
from pathlib import Path

from prefixes import DEPS, FFMPEG, ONNXRUNTIME, PACKING, POCL, ROOT, output


def add_licences(bundle: Path, originals: set[Path], program: Path) -> None:
    """Gives each package's version, licence and texts, for those that a file was taken from."""
    folder, lines = bundle / "share/licences", set()
    for prefix in (FFMPEG, DEPS, POCL, ONNXRUNTIME, PACKING):
        for record in (prefix / "conda-meta").glob("*.json"):
            package = json.loads(record.read_text())
            if any(prefix / name in originals for name in package["files"]):
                lines.add(f"{package['name']} {package['version']} (conda-forge build {package['build']}): {package.get('license')}\n")
                texts = Path(package["link"]["source"]) / "info/licenses"
                if texts.is_dir():
                    shutil.copytree(texts, folder / package["name"], dirs_exist_ok=True)
    for line in output("go", "version", "-m", program).splitlines():
        if line.startswith("\tdep\t"):
            module, version = line.split()[1:3]
            lines.add(f"{module} {version}: see go/{module}\n")
            (folder / "go" / module).mkdir(parents=True, exist_ok=True)
            for text in Path(output("go", "list", "-m", "-f", "{{.Dir}}", module).strip()).iterdir():
                if text.is_file() and re.match(r"(?i)licen[cs]e|notice|copying|e[dp]l-", text.name):
                    shutil.copyfile(text, folder / "go" / module / text.name)
    shutil.copyfile(Path(output("go", "env", "GOROOT").strip()) / "LICENSE", folder / "go/LICENSE")
    shutil.copyfile(ROOT / "LICENSE", folder / "vidinfer")
    (folder / "INDEX").write_text("".join(sorted(lines)))
