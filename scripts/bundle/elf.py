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
_UNIQUE, _WEAK = 10, 2
# These are within a symbol, and within an entry of the versions that a file needs.
_INFO_OFFSET, _HASH, _NAME = 4, slice(0, 4), slice(8, 12)


def needs(path: Path) -> dict[str, Path]:
    """Maps the names that a file asks for to the libraries that it gets."""
    found = dict(re.findall(r"(\S+) => (/.*) \(0x", output("ldd", path)))
    return {name: Path(found[name]).resolve() for name in output(PATCHELF, "--print-needed", path).split() if name in found}


def needed_versions(paths: list[Path]) -> set[str]:
    return set(re.findall(r"Name: (\S+) +Flags", output(next(PACKING.glob("bin/*-readelf")), "--version-info", *paths)))


@contextmanager
def _editing(path: Path) -> Iterator[tuple[dict[str, Any], mmap.mmap]]:
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        yield {section.name: section for section in ELFFile(file).iter_sections()}, data


def _symbol_infos(sections: dict[str, Any]) -> range:
    symbols = sections[".dynsym"].header
    return range(symbols.sh_offset + _INFO_OFFSET, symbols.sh_offset + symbols.sh_size, symbols.sh_entsize)


def isolate(path: Path, renamed: dict[str, str]) -> None:
    """Keeps a library and another copy of it in the same process from using each other's parts, which crashes.

    The versions of symbols that start so are renamed, and the symbols that the loader would share by name alone become ordinary ones.
    """
    with _editing(path) as (sections, data):
        names = sections[".dynstr"].header
        text = slice(names.sh_offset, names.sh_offset + names.sh_size)
        for old, new in renamed.items():
            data[text] = data[text].replace(f"\0{old}".encode(), f"\0{new}".encode())
        for at in _symbol_infos(sections):
            if data[at] >> 4 == _UNIQUE:
                data[at] = _WEAK << 4 | data[at] & 15


def ask_for_older(path: Path, older: dict[str, str]) -> None:
    """Has a file ask for older versions of some symbols, and load even where they have no such version."""
    with _editing(path) as (sections, data):
        if ".gnu.version_r" not in sections:
            return
        entries, at = {}, sections[".gnu.version_r"].header.sh_offset
        for library, versions in sections[".gnu.version_r"].iter_versions():
            place = at + library["vn_aux"]
            for version in versions:
                entries[version.name] = (place, version["vna_other"])
                place += version["vna_next"]
            at += library["vn_next"]
        for new in older.keys() & entries.keys():
            (to, number), (source, _) = entries[new], entries[older[new]]
            for field in (_HASH, _NAME):
                data[to + field.start : to + field.stop] = data[source + field.start : source + field.stop]
            for info, symbol in zip(_symbol_infos(sections), sections[".gnu.version"].iter_symbols(), strict=True):
                if symbol["ndx"] == number:
                    data[info] = _WEAK << 4 | data[info] & 15


def write_empty(library: Path, to: Path) -> None:
    """Makes a library with another's functions and their versions, each of which only returns 0."""
    listing = output(next(PACKING.glob("bin/*-nm")), "--dynamic", "--defined-only", "--with-symbol-versions", library)
    functions = re.findall(r"(?m) [Ti] (\w+)(?:@@(\S+))?$", listing)
    versions = {version for _, version in functions if version}
    with tempfile.TemporaryDirectory() as folder:
        source, script = Path(folder, "empty.c"), Path(folder, "versions")
        aliases = "".join(f'long {name}(void) __attribute__((alias("zero")));\n' for name, _ in functions)
        source.write_text("static long zero(void) { return 0; }\n" + aliases)
        script.write_text(
            "".join(f"{each} {{ {''.join(f'{name};' for name, own in functions if own == each)} }};\n" for each in sorted(versions))
        )
        flags = [f"-Wl,--version-script={script}"] if versions else []
        subprocess.run(["cc", "-shared", "-fPIC", "-nostdlib", "-s", *flags, f"-Wl,-soname,{to.name}", "-o", to, source], check=True)
