"""Reads and changes the dynamic linking of ELF files."""

import mmap
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from prefixes import PACKING, output

PATCHELF = PACKING / "bin/patchelf"
# Symbol bindings, which are the upper four bits of st_info.
_STB_WEAK = 2
_STB_GNU_UNIQUE = 10
# The offset of st_info in an Elf64_Sym.
_ST_INFO_OFFSET = 4
# The bytes of vna_hash and vna_name in an Elf64_Vernaux, which names a symbol version that a file needs.
_VNA_HASH = slice(0, 4)
_VNA_NAME = slice(8, 12)


def needs(path: Path) -> dict[str, Path]:
    """Maps each DT_NEEDED name of a file to the library that the loader finds for that name."""
    found = dict(re.findall(r"(\S+) => (/.*) \(0x", output("ldd", path)))
    return {name: Path(found[name]).resolve() for name in output(PATCHELF, "--print-needed", path).split() if name in found}


def needed_versions(paths: list[Path]) -> set[str]:
    """Returns the symbol versions that the files need, such as GLIBC_2.34."""
    return set(re.findall(r"Name: (\S+) +Flags", output(next(PACKING.glob("bin/*-readelf")), "--version-info", *paths)))


@contextmanager
def _editing(path: Path) -> Iterator[tuple[dict[str, Any], mmap.mmap]]:
    """Yields a file's sections by name, and its bytes, which can be changed in place."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        yield {section.name: section for section in ELFFile(file).iter_sections()}, data


def _symbol_infos(sections: dict[str, Any]) -> range:
    """Returns the file offset of each dynamic symbol's st_info."""
    symbols = sections[".dynsym"].header
    return range(symbols.sh_offset + _ST_INFO_OFFSET, symbols.sh_offset + symbols.sh_size, symbols.sh_entsize)


def _make_weak(data: mmap.mmap, info_offset: int) -> None:
    symbol_type = data[info_offset] & 15
    data[info_offset] = _STB_WEAK << 4 | symbol_type


def isolate(path: Path, renamed: dict[str, str]) -> None:
    """Keeps a library and another copy of it in the same process from using each other's symbols, which crashes.

    renamed maps the old prefixes of symbol versions to new ones. GNU unique symbols become weak, because the loader would
    share them between the copies by name alone.
    """
    with _editing(path) as (sections, data):
        names = sections[".dynstr"].header
        text = slice(names.sh_offset, names.sh_offset + names.sh_size)
        for old, new in renamed.items():
            data[text] = data[text].replace(f"\0{old}".encode(), f"\0{new}".encode())
        for at in _symbol_infos(sections):
            if data[at] >> 4 == _STB_GNU_UNIQUE:
                _make_weak(data, at)


def ask_for_older(path: Path, older: dict[str, str]) -> None:
    """Makes a file ask for older symbol versions. older maps each version to the version that replaces it.

    The affected symbols become weak, so that the file loads even if the older version lacks one of them.
    """
    with _editing(path) as (sections, data):
        if ".gnu.version_r" not in sections:
            return
        # Maps the name of each needed version to the file offset of its Elf64_Vernaux, and to its index.
        entries = {}
        at = sections[".gnu.version_r"].header.sh_offset
        for library, versions in sections[".gnu.version_r"].iter_versions():
            place = at + library["vn_aux"]
            for version in versions:
                entries[version.name] = (place, version["vna_other"])
                place += version["vna_next"]
            at += library["vn_next"]
        for new in older.keys() & entries.keys():
            to, number = entries[new]
            source, _ = entries[older[new]]
            for field in (_VNA_HASH, _VNA_NAME):
                data[to + field.start : to + field.stop] = data[source + field.start : source + field.stop]
            for info, symbol in zip(_symbol_infos(sections), sections[".gnu.version"].iter_symbols(), strict=True):
                if symbol["ndx"] == number:
                    _make_weak(data, info)


def write_empty(library: Path, to: Path) -> None:
    """Builds a stub with the same functions and symbol versions as the library. Each function only returns 0."""
    listing = output(next(PACKING.glob("bin/*-nm")), "--dynamic", "--defined-only", "--with-symbol-versions", library)
    functions = re.findall(r"(?m) [Ti] (\w+)(?:@@(\S+))?$", listing)
    versions = {version for _, version in functions if version}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "empty.c")
        script = Path(folder, "versions")
        aliases = "".join(f'long {name}(void) __attribute__((alias("zero")));\n' for name, _ in functions)
        source.write_text("static long zero(void) { return 0; }\n" + aliases)
        with script.open("w") as file:
            for version in sorted(versions):
                names = "".join(f"{name};" for name, own_version in functions if own_version == version)
                file.write(f"{version} {{ {names} }};\n")
        flags = [f"-Wl,--version-script={script}"] if versions else []
        subprocess.run(["cc", "-shared", "-fPIC", "-nostdlib", "-s", *flags, f"-Wl,-soname,{to.name}", "-o", to, source], check=True)
