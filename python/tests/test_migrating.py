"""The options of docs/migrating.md give the pictures of torchcodec and OpenCV."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy
import pytest
from conftest import ROOT, X264

import vidinfer

pytestmark = pytest.mark.skipif(not (find_spec("torchcodec") and find_spec("cv2")), reason="torchcodec or OpenCV is not installed")

TAGS = {
    "untagged": "colorspace=unknown",
    "hlg": "colorspace=bt2020nc:color_primaries=bt2020:color_trc=arib-std-b67",
}

# In a process of its own, since torchcodec needs FFmpeg on the library path.
PEERS = """
import cv2, numpy
from torchcodec.decoders import VideoDecoder
from torchcodec.transforms import Resize
def torchcodec(path, **options):
    return VideoDecoder(path, dimension_order="NHWC", **options)[0].numpy()
opencv = cv2.VideoCapture("untagged.mp4").read()[1]
numpy.savez(
    "theirs.npz",
    torchcodec=torchcodec("untagged.mp4"),
    torchcodec_resize=torchcodec("untagged.mp4", transforms=[Resize((64, 96))]),
    torchcodec_hlg=torchcodec("hlg.mp4"),
    opencv=opencv,
    opencv_resize=cv2.resize(opencv, (96, 64)),
    opencv_area=cv2.resize(opencv, (96, 64), interpolation=cv2.INTER_AREA),
)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peers")
    for name, tags in TAGS.items():
        recipe = f"-v error -f lavfi -i testsrc2=s=1280x720 -frames:v 1 -vf setparams={tags} {X264} {name}.mp4"
        subprocess.run([ROOT / ".deps/bin/ffmpeg", *recipe.split()], cwd=folder, check=True)
    libraries = f"{ROOT}/.deps/lib:{os.environ.get('LD_LIBRARY_PATH', '')}"
    subprocess.run([sys.executable, "-c", PEERS], cwd=folder, env={**os.environ, "LD_LIBRARY_PATH": libraries}, check=True)
    return folder


@pytest.mark.parametrize(
    ("theirs", "options"),
    [
        ("torchcodec", {"matrix": "bt601", "filter": "nearest"}),
        ("torchcodec_resize", {"matrix": "bt601", "size": "96x64"}),
        ("torchcodec_hlg", {"tonemap": "none", "filter": "nearest"}),
        ("opencv", {"matrix": "bt601", "channels": "bgr", "filter": "nearest"}),
        ("opencv_resize", {"matrix": "bt601", "channels": "bgr", "size": "96x64", "antialias": False}),
        ("opencv_area", {"matrix": "bt601", "channels": "bgr", "size": "96x64", "filter": "area"}),
    ],
)
def test_the_options_give_their_pixels(folder, theirs, options):
    path = folder / ("hlg.mp4" if "hlg" in theirs else "untagged.mp4")
    ours = numpy.from_dlpack(vidinfer.read_clip(path, dtype="u8", layout="nhwc", **options))[0]
    difference = abs(ours.astype(int) - numpy.load(folder / "theirs.npz")[theirs])
    assert difference.mean() < 1.5
    assert "size" in options or difference.max() <= 3
