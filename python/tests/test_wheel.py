import os
import re
import subprocess
import sys
import zipfile
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from test_infer import yolo

import vidinfer

ROOT = Path(__file__).resolve().parents[2]
FFMPEG, FFPROBE = ROOT / ".deps/bin/ffmpeg", ROOT / ".deps/bin/ffprobe"

PROGRAM = """
import ctypes, os, sys, vidinfer
c_environment = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
def environment():
    return c_environment[:next(at for at in range(9999) if c_environment[at] is None)]
before = environment()
reader = vidinfer.read(sys.argv[1], width=224, height=224, fps=2, device="cpu")
for batch in reader:
    sys.stdout.buffer.write(ctypes.string_at(batch.address, len(batch) * 3 * 224 * 224 * 4))
assert reader.routes == {"software → zero-copy → cpu"}, reader.routes
assert vidinfer.__file__.startswith(sys.prefix)
borrowed = [line for line in open("/proc/self/maps") if sys.argv[2] in line and sys.base_prefix not in line]
assert not borrowed, borrowed
assert environment() == before
assert not os.path.exists(".cache")
"""


@pytest.fixture(scope="module")
def wheel():
    wheels = list(ROOT.glob("dist/*.whl"))
    if not wheels:
        pytest.skip("there is no wheel: run `make wheel`")
    return wheels[0]


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    """The folder of programs of a new environment, which has only the wheel."""
    new = tmp_path_factory.mktemp("new")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", new], check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", new / "bin/python", "install", "-q", "--no-index", wheel], check=True, env={})
    return new / "bin"


@pytest.fixture
def run(programs, tmp_path):
    def run(program, *arguments, status=0):
        bare = {"HOME": str(tmp_path), "PATH": str(programs)}
        done = subprocess.run([programs / program, *arguments], env=bare, cwd=tmp_path, capture_output=True)
        assert done.returncode == status, done.stderr
        return done

    return run


def test_it_is_small_and_holds_no_compiler_and_nothing_under_the_gpl(wheel):
    assert wheel.stat().st_size <= 90e6
    archive = zipfile.ZipFile(wheel)
    names = [name for name in archive.namelist() if "-empty-" not in name and "/share/" not in name]
    assert "vidinfer/py.typed" in names
    assert not [name for name in names if re.search(r"(?i)llvm|clang|pocl|shaderc|glslang|x26[45]|stdc\+\+|gcc_s|/ld$", name)]
    assert not re.findall(r".*(?<!L)GPL.*", archive.read("vidinfer/share/licences/INDEX").decode())
    assert b"--disable-gpl" in archive.read(next(name for name in names if "libavcodec" in name))


def test_it_gives_the_commands_bytes_and_leaves_the_process_as_it_was(run, clips, command):
    got = run("python", "-c", PROGRAM, clips["a.mp4"], ROOT).stdout
    assert got == command("tensor", clips["a.mp4"], "--size 224x224 --fps 2 --decode software --device cpu").tobytes()


def test_no_library_shows_its_symbols_to_the_process(run, programs, clips, tmp_path):
    symbols = []
    for path in programs.parent.glob("lib/*/site-packages/vidinfer/lib/*.so*"):
        with path.open("rb") as file:
            # The absolute symbols are the names of versions. Looking one up crashes the ctypes of Python 3.12.3, Ubuntu 24.04's.
            table = ELFFile(file).get_section_by_name(".dynsym")
            defined = [each for each in table.iter_symbols() if each["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS")]
            # The loader shares these by name, however their library was opened.
            assert not [each.name for each in defined if each["st_info"]["bind"] == "STB_LOOS"], path
            symbols += [each.name for each in defined]
    (tmp_path / "symbols").write_text("\n".join(symbols))
    program = """if True:
        import ctypes, sys, vidinfer
        def visible():
            process = ctypes.CDLL(None)
            return {name for name in open("symbols").read().split() if hasattr(process, name)}
        before = visible()
        vidinfer.read_clip(sys.argv[1], frames=[0], device="cpu")
        assert visible() == before, visible() - before
    """
    assert len(symbols) > 1000
    run("python", "-c", program, clips["a.mp4"])


def test_its_command_has_its_version_and_writes_h264(run, clips, tmp_path):
    assert run("vidinfer", "--version").stdout.decode().startswith(f"vidinfer version {vidinfer.__version__}, with FFmpeg")
    run("vidinfer", "motion", clips["a.mp4"], "--annotate", "drawn.mp4")
    facts = ["-count_frames", "-show_entries", "stream=codec_name,pix_fmt,nb_read_frames", "-of", "csv=p=0"]
    assert subprocess.check_output([FFPROBE, "-v", "error", *facts, tmp_path / "drawn.mp4"], text=True).split() == ["h264,yuv420p,100"]


@pytest.mark.parametrize("size", ["4000x3000", "3840x3840", "8x8", "640x14"])
def test_it_annotates_sizes_that_its_encoder_does_not_take(run, tmp_path, size):
    subprocess.run([FFMPEG, "-v", "error", "-f", "lavfi", "-i", f"color=red:s={size}", "-frames:v", "2", tmp_path / "a.mp4"], check=True)
    run("vidinfer", "motion", "a.mp4", "--annotate", "drawn.mp4")
    facts = ["-count_frames", "-show_entries", "stream=width,height,sample_aspect_ratio,nb_read_frames", "-of", "csv=p=0"]
    width, height, pixel, frames = subprocess.check_output([FFPROBE, "-v", "error", *facts, tmp_path / "drawn.mp4"], text=True).split(",")
    shape = Fraction(int(width), int(height)) * Fraction(pixel.replace("N/A", "1").replace(":", "/"))
    assert (float(shape), int(frames)) == (pytest.approx(Fraction(size.replace("x", "/")), rel=0.01), 2)


def test_infer_says_which_engine_to_install_and_then_finds_it(run, clips, tmp_path):
    (tmp_path / "model.onnx").write_bytes(yolo([], task="detect"))
    program = "import sys, vidinfer; print(len(list(vidinfer.infer(sys.argv[1], 'model.onnx', limit=2))))"
    assert b"pip install onnxruntime" in run("python", "-c", program, clips["a.mp4"], status=1).stderr
    (tmp_path / "onnxruntime").symlink_to(Path(find_spec("onnxruntime").origin).parent)
    assert run("python", "-c", program, clips["a.mp4"]).stdout == b"2\n"


def test_the_command_finds_an_engine_that_pip_has_installed_and_starts_no_telemetry(tmp_path):
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    devices = subprocess.check_output([sys.executable, "-m", "vidinfer", "devices"], text=True, env=environment)
    assert not list(tmp_path.rglob("Microsoft"))
    assert re.search(r"onnxruntime cpu +ready", devices)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.webm", "libvpx-vp9 -c:a libopus"), ("a.mkv", "libaom-av1 -cpu-used 8 -c:a libvorbis"), ("a.avi", "mpeg4 -c:a libmp3lame")]
    + [("a.webp", "libwebp -an -frames:v 1"), ("a.jxl", "libjxl -distance 0 -an -frames:v 1")],
)
def test_formats_need_none_of_the_libraries_that_are_left_out(run, command, tmp_path, name, codec):
    made = "-f lavfi -i testsrc2=s=96x64:d=0.2 -f lavfi -i sine=d=0.2 -c:v " + codec
    subprocess.run([FFMPEG, "-v", "error", *made.split(), tmp_path / name], check=True)
    got = run("vidinfer", "tensor", name, "--device", "cpu", "-o", "-").stdout
    assert got == command("tensor", tmp_path / name, "--device cpu").tobytes()


def test_a_drawing_is_refused(run, tmp_path):
    (tmp_path / "a.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><rect width="5" height="5"/></svg>')
    assert b"a.svg" in run("vidinfer", "tensor", "a.svg", "-o", "-", status=1).stderr
