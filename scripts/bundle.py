"""Copies a program or library into a folder with all that it needs from .deps/, so that the folder runs anywhere.

Usage: bundle.py FILE FOLDER SUBFOLDER    A program, whose SUBFOLDER is bin, also gets the inference engines.

Each library gets a name of its own, so that another version of it in the same process, as in PyAV or PyTorch, is not
taken for it.
"""

import hashlib
import json
import mmap
import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from elftools.elf.elffile import ELFFile

ROOT = Path(__file__).resolve().parent.parent
DEPS = ROOT / ".deps"
POCL, ONNXRUNTIME, PACKING = DEPS / "pocl", DEPS / "onnxruntime", DEPS / "packing"


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def needs(path: Path) -> dict[str, Path]:
    """Maps the names that a file asks for to the libraries in .deps/ that it gets."""
    direct = output(PACKING / "bin/patchelf", "--print-needed", path).split()
    found = dict(re.findall(r"(\S+) => (/.*) \(0x", output("ldd", path)))
    return {name: Path(found[name]).resolve() for name in direct if name in found and Path(found[name]).is_relative_to(DEPS)}


@cache
def own_name(library: Path) -> str:
    stem, _, version = library.name.partition(".so")
    return f"{stem}-{hashlib.sha256(library.read_bytes()).hexdigest()[:8]}.so{version}"


def isolate_cpp_runtime(path: Path) -> None:
    """Keeps our libstdc++ and an older one that the process has loaded from using each other's parts, which crashes.

    Its symbols' versions are renamed, and the symbols that the loader would share by name alone become ordinary ones.
    """
    unique, weak, info_offset = 10, 2, 4
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        headers = {section.name: section.header for section in ELFFile(file).iter_sections()}
        names, symbols = headers[".dynstr"], headers[".dynsym"]
        text = slice(names.sh_offset, names.sh_offset + names.sh_size)
        data[text] = data[text].replace(b"\0GLIBCXX_", b"\0OURSCXX_").replace(b"\0CXXABI_", b"\0OURABI_")
        for at in range(symbols.sh_offset + info_offset, symbols.sh_offset + symbols.sh_size, symbols.sh_entsize):
            if data[at] >> 4 == unique:
                data[at] = weak << 4 | data[at] & 15


def use_machines_drivers(loader: Path) -> None:
    """Points conda's OpenCL loader, through which OpenVINO finds GPUs, away from the prefix that it was installed in."""
    ours, theirs = bytes(DEPS / "etc/OpenCL/vendors"), b"/etc/OpenCL/vendors"
    loader.write_bytes(loader.read_bytes().replace(ours, theirs.ljust(len(ours), b"\0")))


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.copies: dict[Path, Path] = {}

    def add(self, original: Path, place: str) -> None:
        original, copy = original.resolve(), self.folder / place
        self.copies[original] = copy
        changes = ["--set-rpath", "$ORIGIN/" + "../" * place.count("/") + "lib"]
        for name, library in needs(original).items():
            if library not in self.copies:
                self.add(library, f"lib/{own_name(library)}")
            changes += ["--replace-needed", name, self.copies[library].name]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, copy)
        subprocess.run([PACKING / "bin/patchelf", *changes, *(["--set-soname", copy.name] if ".so" in copy.name else []), copy], check=True)
        isolate_cpp_runtime(copy)
        if copy.name.startswith("libOpenCL"):
            use_machines_drivers(copy)

    def add_engines(self) -> None:
        """They keep their names, by which they and their parts are opened."""
        for part in ("c", "ir_frontend", "onnx_frontend"):
            library = next(DEPS.glob(f"lib/libopenvino_{part}.so.????"))
            self.add(library, f"lib/{library.name}")
        # OpenVINO seeks a missing plugin, even one that we never use, in the working folder, and aborts if it cannot enter that.
        for plugin in sorted(DEPS.glob("lib/openvino-*/*.so")):
            self.add(plugin, str(plugin.relative_to(DEPS)))
        tuning = next(DEPS.glob("lib/openvino-*/cache.json"))
        shutil.copyfile(tuning, self.folder / tuning.relative_to(DEPS))
        self.add(ONNXRUNTIME / "lib/libonnxruntime.so.1", "lib/libonnxruntime.so.1")

    def add_licences(self, program: str) -> None:
        """Gives each package's version, licence and texts, for those that a file was taken from."""
        folder, lines = self.folder / "share/licences", set()
        for prefix in (DEPS, POCL, ONNXRUNTIME, PACKING):
            for record in (prefix / "conda-meta").glob("*.json"):
                package = json.loads(record.read_text())
                if any(prefix / name in self.copies for name in package["files"]):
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

    def platform_tag(self) -> str:
        """Names the oldest glibc that every file runs on."""
        wanted = output(next(PACKING.glob("bin/*-readelf")), "--version-info", *self.copies)
        minor = max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", wanted)))
        return f"manylinux_2_{minor}_{platform.machine()}"


def main(original: str, folder: str, subfolder: str) -> None:
    bundle = Bundle(Path(folder))
    for old in ("bin", "lib", "share"):
        shutil.rmtree(bundle.folder / old, ignore_errors=True)
    if subfolder == "bin":
        bundle.add_engines()
    bundle.add(Path(original), f"{subfolder}/{Path(original).name}")
    # These are opened by name at run time.
    bundle.add(POCL / "lib/libpocl.so.2", "lib/libpocl.so.2")
    for device in sorted(POCL.glob("lib/pocl/*.so")):
        bundle.add(device, f"lib/pocl/{device.name}")
    bundle.add(next(PACKING.glob("bin/*-ld.bfd")), "bin/ld")
    shutil.copytree(POCL / "share/pocl", bundle.folder / "share/pocl")
    bundle.add_licences(original)
    (bundle.folder / "lib/platform").write_text(bundle.platform_tag())


if __name__ == "__main__":
    main(*sys.argv[1:])
