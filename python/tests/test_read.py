import dataclasses
import os
import pickle
import random
import shutil
import threading
from fractions import Fraction
from pathlib import Path

import numpy
import pytest
import torch

import vidinfer

SMALL = {"width": 48, "height": 32}


def stacked(batches):
    return numpy.concatenate([numpy.from_dlpack(batch) for batch in batches])


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"dtype": "u8", "limit": 5}, "--dtype u8 --limit 5"),
        ({**SMALL, "fps": Fraction(5, 2), "batch": 3, "start": 0.5, "end": "3s"}, "--size 48x32 --fps 2.5 --start 0.5 --end 3"),
        (
            {**SMALL, "fit": "letterbox", "pad": 114, "dtype": "f16", "count": 7},
            "--size 48x32 --fit letterbox --pad 114 --dtype f16 --count 7",
        ),
        (
            {"frames": numpy.array([3, 40]), "mean": (0.4, 0.5, 0.6), "std": 0.2, "antialias": False, "roi": [8, 8, 99, 77], "every": None},
            "--frames 3,40 --mean 0.4,0.5,0.6 --std 0.2 --antialias=false --roi 8,8,99,77",
        ),
        ({**SMALL, "device": "go", "layout": "nhwc", "keyframes": True}, "--size 48x32 --device go --layout nhwc --keyframes"),
    ],
)
def test_gives_the_commands_bytes(clips, command, options, flags):
    numpy.testing.assert_array_equal(
        stacked(vidinfer.read(clips["a.mp4"], **options)), command("tensor", clips["a.mp4"], flags), strict=True
    )


def test_every_option_is_a_flag_of_the_commands(clips):
    for call, known in ((vidinfer.read, vidinfer.Options), (vidinfer.motion, vidinfer.MotionOptions)):
        for name in known.__annotations__.keys() - {"width", "height"}:
            with pytest.raises((ValueError, vidinfer.Error)) as failure:
                list(call(clips["a.mp4"], **{name: "?"}))
            assert "unknown flag" not in str(failure.value)


def test_rows_say_where_they_came_from(clips, tmp_path):
    odd = tmp_path / os.fsdecode(b"caf\xe9 \n.mkv")
    shutil.copy(clips["b.mkv"], odd)
    reader = vidinfer.read([Path(clips["a.mp4"]), tmp_path], width=64, height=64, fit="letterbox", every=25, batch=4, jobs=1)
    batches = list(reader)
    assert reader.sources == [clips["a.mp4"], str(odd)]
    assert [(batch.shape, batch.dtype, batch.device) for batch in batches] == [
        ((4, 3, 64, 64), "f32", "cpu"),
        ((3, 3, 64, 64), "f32", "cpu"),
    ]
    assert (batches[0].frames, batches[0].times, batches[1].sources) == ([0, 25, 50, 75], [0, 1, 2, 3], [str(odd)] * 3)
    assert (batches[0].picture_boxes[0], batches[0].tensor_boxes[0]) == ((0, 0, 192, 144), (0, 8, 64, 56))
    assert len(reader.routes) >= 1


def test_motion_is_the_commands(clips, command):
    want, batches = (
        command("motion", clips["a.mp4"], "--limit 9 --block 8"),
        list(vidinfer.motion(clips["a.mp4"], limit=9, block=8, batch=4)),
    )
    numpy.testing.assert_array_equal(stacked(batches), want["mv"], strict=True)
    numpy.testing.assert_array_equal(stacked(batch.costs for batch in batches), want["cost"], strict=True)
    assert [frame for batch in batches for frame in batch.frames] == list(range(1, 9))


def test_one_inputs_failure_ends_nothing(clips):
    reader = vidinfer.read(["missing.mp4", clips["a.mp4"]], jobs=1, batch=10, **SMALL)
    rows = 0
    with pytest.raises(vidinfer.InputError, match="missing.mp4: no such file") as failure:
        for batch in reader:
            rows += len(batch)
    assert rows + sum(map(len, reader)) == 100
    assert pickle.loads(pickle.dumps(failure.value)).source == "missing.mp4"
    with pytest.warns(vidinfer.InputWarning, match="missing.mp4"):
        assert sum(map(len, vidinfer.read(["missing.mp4", clips["a.mp4"]], on_error="warn", **SMALL))) == 100


def test_damage_is_a_warning(clips, tmp_path):
    whole = Path(clips["b.mkv"]).read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.warns(vidinfer.InputWarning, match="cut.mkv: damaged"):
        assert 0 < sum(map(len, vidinfer.read(tmp_path))) < 60
    with pytest.raises(vidinfer.InputError, match="damaged"):
        list(vidinfer.read(tmp_path, strict=True))


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"widht": 3}, TypeError, "widht"),
        ({"width": 3}, ValueError, "both width and height"),
        ({"size": (224, 128)}, ValueError, "give width and height"),
        ({"dtype": numpy.float64}, ValueError, "float64"),
        ({"fit": "squash"}, ValueError, "squash"),
        ({"fps": 2, "every": 2}, ValueError, "at most one"),
        ({"batch": 0}, ValueError, "^batch=0: want a whole number from 1$"),
        ({"plane_rows": 8}, ValueError, "^plane_rows= needs raw=$"),
        ({"frame_rate": 8}, ValueError, "^frame_rate= needs raw=, or numbered pictures"),
        ({"end": 0}, ValueError, "^end= must be after the start$"),
        ({"device": "tpu"}, ValueError, "tpu"),
        ({"device": "cuda:99"}, vidinfer.Error, "cuda:99"),
        ({"on_error": "ignore"}, ValueError, "ignore"),
    ],
)
def test_a_wrong_call_fails_at_once(clips, options, kind, message):
    with pytest.raises(kind, match=message):
        vidinfer.read(clips["a.mp4"], **options)


@pytest.mark.parametrize("call", [vidinfer.read, vidinfer.motion, vidinfer.read_clip, vidinfer.probe])
def test_what_is_no_path_is_refused_briefly(clips, call):
    with open(clips["a.mp4"]) as file, pytest.raises(TypeError, match="open as text"):
        call(file)
    with pytest.raises(ValueError, match="not its contents$"):
        call("\0" * 9000)
    with pytest.raises(ValueError, match="a path is empty"):
        call("")


@pytest.mark.parametrize("dtype", ["f16", "F16", "half", "float16", numpy.float16, numpy.dtype("float16"), torch.float16])
def test_a_type_goes_by_any_of_its_names(clips, dtype):
    assert vidinfer.read_clip(clips["a.mp4"], limit=1, dtype=dtype).dtype == "f16"


def test_a_square_size_and_any_letter_case(clips):
    usual = vidinfer.read_clip(clips["a.mp4"], limit=1, size="32x32", fit="letterbox", layout="nhwc", device="go")
    for size in (32, "32", "32X32", numpy.int64(32)):
        clip = vidinfer.read_clip(clips["a.mp4"], limit=1, size=size, fit="LetterBox", layout="NHWC", device="Go")
        numpy.testing.assert_array_equal(numpy.from_dlpack(clip), numpy.from_dlpack(usual))


def test_the_librarys_advice_names_a_keyword(tmp_path):
    (tmp_path / "unknown.bin").write_bytes(bytes(5000))
    with pytest.raises(vidinfer.InputError, match="give raw=FORMAT:WxH"):
        vidinfer.read_clip(tmp_path / "unknown.bin")
    with pytest.warns(vidinfer.InputWarning, match="give raw=FORMAT:WxH"):
        assert list(vidinfer.read(tmp_path / "unknown.bin", on_error="warn")) == []


def test_a_clip_has_the_frames_asked_for_cropped_and_flipped(clips):
    chance, roi = random.Random(8), (16, 8, 120, 100)
    whole = stacked(vidinfer.read(clips["a.mp4"], roi=roi, **SMALL))
    for _ in range(10):
        frames, flip = chance.choices(range(100), k=6) * 2, chance.random() < 0.5
        clip = vidinfer.read_clip(clips["a.mp4"], frames=frames, roi=roi, flip=flip, **SMALL)
        assert (clip.frames, clip.picture_boxes[0]) == (frames, roi)
        numpy.testing.assert_allclose(numpy.from_dlpack(clip), whole[frames, :, :, :: -1 if flip else 1], atol=1e-4)
    assert vidinfer.read_clip(clips["a.mp4"], start=3.5, every=4, length=5).frames == [88, 92, 96, 96, 96]
    assert vidinfer.read_clip(clips["a.mp4"], fps=5, length=3).frames == [0, 5, 10]
    with pytest.raises(vidinfer.InputError, match="frame 100 is past the end"):
        vidinfer.read_clip(clips["a.mp4"], frames=[100])


def test_probe(clips):
    assert dataclasses.astuple(vidinfer.probe(clips["a.mp4"]))[:9] == (192, 144, 1, "h264", 25, 4, 100, False, False)
    with pytest.raises(vidinfer.InputError, match="cannot be opened"):
        vidinfer.probe(__file__)


def test_waiting_lets_other_threads_run_and_close_it(tmp_path):
    os.mkfifo(tmp_path / "silent")
    reader = vidinfer.read(tmp_path / "silent")
    threading.Timer(0.3, reader.close).start()
    assert list(reader) == []
