"""Copies the command into a folder with all that it needs from .deps/, so that the folder runs anywhere.

Usage: bundle archive FOLDER COMMAND            with the inference engines, and PoCL for users' kernels
       bundle wheel FOLDER COMMAND LIBRARY      with the Python package's library

Each library gets a name of its own, so that another version of it in the same process, as in PyAV or PyTorch, is not
taken for it.
"""

import hashlib
import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import elf
from licences import add_licences
from prefixes import DEPS, FFMPEG, ONNXRUNTIME, PACKING, POCL

# FFmpeg is linked to these for its filters, sound, SVG, Vulkan, Quick Sync and encoders that we never use. They would bring over
# sixty libraries, with two compilers among them, so empty ones take their place.
UNUSED = re.compile(
    r"lib(avfilter|asound|pulse|rsvg-2|cairo|gobject-2|glib-2|shaderc|vpl|aom|SvtAv1Enc|mp3lame|vorbis|vorbisenc|opus|webp|webpmux)\."
)
CPP_RUNTIME = re.compile(r"lib(stdc\+\+|gcc_s)\.")
FFMPEG_VERSIONS = {"LIBAV": "OURAV", "LIBSW": "OURSW"}
CPP_VERSIONS = {"GLIBCXX_": "OURSCXX_", "CXXABI_": "OURABI_"}
# The wheel uses the machine's C++ runtime, which may be GCC 11's. All that it needs of GCC 12's is condition_variable::wait, which
# is the same function as before, and a conversion that only Highway's debugging prints call.
OLDER_VERSIONS = {"GLIBCXX_3.4.30": "GLIBCXX_3.4.11", "GCC_12.0.0": "GCC_3.4"}
NEWEST_ALLOWED = {"GLIBCXX": (3, 4, 29), "CXXABI": (1, 3, 13), "GCC": (11,)}


@cache
def own_name(library: Path) -> str:
    stem, _, version = library.name.partition(".so")
    return f"{stem}-{hashlib.sha256(library.read_bytes()).hexdigest()[:8]}.so{version}"


def use_machines_drivers(loader: Path) -> None:
    """Points conda's OpenCL loader, through which OpenVINO finds GPUs, away from the prefix that it was installed in."""
    ours, theirs = bytes(DEPS / "etc/OpenCL/vendors"), b"/etc/OpenCL/vendors"
    loader.write_bytes(loader.read_bytes().replace(ours, theirs.ljust(len(ours), b"\0")))


class Bundle:
    def __init__(self, folder: Path, has_cpp_runtime: bool) -> None:
        self.folder, self.has_cpp_runtime = folder, has_cpp_runtime
        self.copies: dict[Path, Path] = {}
        for old in ("bin", "lib", "libexec", "share"):
            shutil.rmtree(folder / old, ignore_errors=True)
        (folder / "lib").mkdir(parents=True)

    def add(self, original: Path, place: str) -> None:
        original, copy = original.resolve(), self.folder / place
        self.copies[original] = copy
        changes = ["--set-rpath", "$ORIGIN/" + "../" * place.count("/") + "lib"]
        for name, library in elf.needs(original).items():
            if library.is_relative_to(DEPS) and (self.has_cpp_runtime or not CPP_RUNTIME.match(name)):
                is_ffmpeg = re.match(r"lib(av|sw)", name) and library.parent == DEPS / "lib"
                changes += ["--replace-needed", name, self.add_library((FFMPEG / "lib" / name).resolve() if is_ffmpeg else library)]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, copy)
        subprocess.run([elf.PATCHELF, *changes, *(["--set-soname", copy.name] if ".so" in copy.name else []), copy], check=True)
        self.adjust(copy)

    def add_library(self, library: Path) -> str:
        """Returns its name in the bundle."""
        if library.is_relative_to(FFMPEG) and UNUSED.match(library.name):
            empty = self.folder / "lib" / own_name(library).replace("-", "-empty-", 1)
            if not empty.exists():
                elf.write_empty(library, empty)
                self.adjust(empty)
            return empty.name
        if library not in self.copies:
            self.add(library, f"lib/{own_name(library)}")
        return self.copies[library].name

    def adjust(self, copy: Path) -> None:
        if self.has_cpp_runtime:
            elf.isolate(copy, FFMPEG_VERSIONS | CPP_VERSIONS)
        else:
            elf.isolate(copy, FFMPEG_VERSIONS)
            elf.ask_for_older(copy, OLDER_VERSIONS)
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

    def add_pocl(self) -> None:
        """Its linker stays out of bin/, which users put on their PATH."""
        self.add(POCL / "lib/libpocl.so.2", "lib/libpocl.so.2")
        for device in sorted(POCL.glob("lib/pocl/*.so")):
            self.add(device, f"lib/pocl/{device.name}")
        self.add(next(PACKING.glob("bin/*-ld.bfd")), "libexec/ld")
        shutil.copytree(POCL / "share/pocl", self.folder / "share/pocl")

    def platform_tag(self) -> str:
        """Names the oldest glibc that every file runs on."""
        newest: dict[str, tuple[int, ...]] = {}
        for version in elf.needed_versions(list(self.copies.values())):
            if parts := re.fullmatch(r"([A-Z]+)_([\d.]+)", version):
                newest[parts[1]] = max(newest.get(parts[1], ()), tuple(map(int, parts[2].split("."))))
        for name, allowed in NEWEST_ALLOWED.items():
            if newest.get(name, ()) > allowed:
                raise SystemExit(f"the wheel needs {name} {newest[name]}, and machines may have only {allowed}")
        return f"manylinux_2_{newest['GLIBC'][1]}_{platform.machine()}"


def main(kind: str, folder: str, command: str, library: str = "") -> None:
    bundle = Bundle(Path(folder), has_cpp_runtime=kind == "archive")
    bundle.add(Path(command), "bin/vidinfer")
    if kind == "archive":
        bundle.add_engines()
        bundle.add_pocl()
    else:
        bundle.add(Path(library), "lib/libvidinfer.so")
        (bundle.folder / "lib/platform").write_text(bundle.platform_tag())
    add_licences(bundle.folder, set(bundle.copies), Path(command))


if __name__ == "__main__":
    main(*sys.argv[1:])
