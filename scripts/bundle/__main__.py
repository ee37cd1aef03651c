"""Copies the command into a folder with all that it needs from .deps/, so that the folder runs anywhere.

Usage: bundle archive FOLDER COMMAND            with the inference engines, and PoCL for users' kernels
       bundle wheel FOLDER COMMAND LIBRARY      with the Python package's library

Each library is renamed. The loader then cannot mistake it for another version of the same library in the process, such as
the versions that PyAV and PyTorch bundle.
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

# FFmpeg is linked to these libraries for features that vidinfer never uses: filters, sound, SVG, Vulkan, Quick Sync and some
# encoders. They would bring in over sixty libraries, including two compilers, so the bundle has empty stubs in their place.
UNUSED = re.compile(
    r"lib(avfilter|asound|pulse|rsvg-2|cairo|gobject-2|glib-2|shaderc|vpl|aom|SvtAv1Enc|mp3lame|vorbis|vorbisenc|opus|webp|webpmux)\."
)
CPP_RUNTIME = re.compile(r"lib(stdc\+\+|gcc_s)\.")
# New prefixes for symbol versions. Each is as long as the old prefix, because the names are changed in place.
FFMPEG_VERSIONS = {"LIBAV": "OURAV", "LIBSW": "OURSW"}
CPP_VERSIONS = {"GLIBCXX_": "OURSCXX_", "CXXABI_": "OURABI_"}
# The wheel uses the machine's C++ runtime, which may be GCC 11's. The wheel's libraries need only two symbols of GCC 12's.
# condition_variable::wait is the same function in the older version. The other symbol is a conversion that only Highway's
# debugging output calls.
OLDER_VERSIONS = {"GLIBCXX_3.4.30": "GLIBCXX_3.4.11", "GCC_12.0.0": "GCC_3.4"}
# The newest symbol versions that GCC 11's runtime has.
NEWEST_ALLOWED = {"GLIBCXX": (3, 4, 29), "CXXABI": (1, 3, 13), "GCC": (11,)}


@cache
def own_name(library: Path) -> str:
    """Returns the library's name in the bundle, which includes a hash of its contents."""
    stem, _, version = library.name.partition(".so")
    return f"{stem}-{hashlib.sha256(library.read_bytes()).hexdigest()[:8]}.so{version}"


def use_machines_drivers(loader: Path) -> None:
    """Makes conda's OpenCL loader look for drivers in /etc, and not in its conda prefix. OpenVINO finds GPUs through this loader."""
    old_path = bytes(DEPS / "etc/OpenCL/vendors")
    new_path = b"/etc/OpenCL/vendors".ljust(len(old_path), b"\0")
    loader.write_bytes(loader.read_bytes().replace(old_path, new_path))


class Bundle:
    """A folder that is being filled. With has_cpp_runtime it carries its own C++ runtime, and otherwise uses the machine's."""

    def __init__(self, folder: Path, has_cpp_runtime: bool) -> None:
        self.folder = folder
        self.has_cpp_runtime = has_cpp_runtime
        # Maps each original file to its copy in the bundle.
        self.copies: dict[Path, Path] = {}
        for old in ("bin", "lib", "libexec", "share"):
            shutil.rmtree(folder / old, ignore_errors=True)
        (folder / "lib").mkdir(parents=True)

    def add(self, original: Path, place: str) -> None:
        """Copies a program or library to a place in the bundle, with the libraries that it needs from .deps/."""
        original = original.resolve()
        copy = self.folder / place
        self.copies[original] = copy
        changes = ["--set-rpath", "$ORIGIN/" + "../" * place.count("/") + "lib"]
        for name, library in elf.needs(original).items():
            is_machines_cpp_runtime = not self.has_cpp_runtime and CPP_RUNTIME.match(name)
            if not library.is_relative_to(DEPS) or is_machines_cpp_runtime:
                continue
            # The command was linked to the GPL build of FFmpeg, but is shipped with the LGPL build.
            if re.match(r"lib(av|sw)", name) and library.parent == DEPS / "lib":
                library = (FFMPEG / "lib" / name).resolve()
            new_name = self.add_library(library)
            changes += ["--replace-needed", name, new_name]
        if ".so" in copy.name:
            changes += ["--set-soname", copy.name]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, copy)
        subprocess.run([elf.PATCHELF, *changes, copy], check=True)
        self.adjust(copy)

    def add_library(self, library: Path) -> str:
        """Adds a library, or an empty stub if it is unused, and returns its name in the bundle."""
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
        """Patches a file in the bundle, so that it works on other machines and beside other copies of its libraries."""
        if self.has_cpp_runtime:
            elf.isolate(copy, FFMPEG_VERSIONS | CPP_VERSIONS)
        else:
            elf.isolate(copy, FFMPEG_VERSIONS)
            elf.ask_for_older(copy, OLDER_VERSIONS)
        if copy.name.startswith("libOpenCL"):
            use_machines_drivers(copy)

    def add_engines(self) -> None:
        """Adds OpenVINO and ONNX Runtime. Their libraries and plugins are not renamed, because they are opened by name."""
        for part in ("c", "ir_frontend", "onnx_frontend"):
            library = next(DEPS.glob(f"lib/libopenvino_{part}.so.????"))
            self.add(library, f"lib/{library.name}")
        # Even the unused plugins are copied. OpenVINO looks for a missing plugin in the working folder, and aborts if it
        # cannot enter that folder.
        for plugin in sorted(DEPS.glob("lib/openvino-*/*.so")):
            self.add(plugin, str(plugin.relative_to(DEPS)))
        tuning = next(DEPS.glob("lib/openvino-*/cache.json"))
        shutil.copyfile(tuning, self.folder / tuning.relative_to(DEPS))
        self.add(ONNXRUNTIME / "lib/libonnxruntime.so.1", "lib/libonnxruntime.so.1")

    def add_pocl(self) -> None:
        """Adds PoCL and the linker that it runs. The linker stays out of bin/, because users put bin/ on their PATH."""
        self.add(POCL / "lib/libpocl.so.2", "lib/libpocl.so.2")
        for device in sorted(POCL.glob("lib/pocl/*.so")):
            self.add(device, f"lib/pocl/{device.name}")
        self.add(next(PACKING.glob("bin/*-ld.bfd")), "libexec/ld")
        shutil.copytree(POCL / "share/pocl", self.folder / "share/pocl")

    def platform_tag(self) -> str:
        """Returns the wheel's platform tag, which names the oldest glibc that every file in the bundle runs on."""
        newest: dict[str, tuple[int, ...]] = {}
        for version in elf.needed_versions(list(self.copies.values())):
            if parts := re.fullmatch(r"([A-Z]+)_([\d.]+)", version):
                name = parts[1]
                number = tuple(map(int, parts[2].split(".")))
                newest[name] = max(newest.get(name, ()), number)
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
