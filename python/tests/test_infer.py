import dataclasses
import io
import json
import os
import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy
import pytest
from conftest import COMMAND, ROOT

import vidinfer
from vidinfer._engines import locations

pytestmark = pytest.mark.filterwarnings("ignore:.*(its files name no|the model runs on|through the host)")

# The anchors of a YOLO model whose input is 64×64.
ANCHORS = 84
FLOAT, INT64 = 1, 7


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *parts):
    """Encodes a field of onnx.proto, from one integer or from parts that are text or bytes."""
    if parts and isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    value = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(number << 3 | 2) + varint(len(value)) + value


def port(number, name, dtype, shape):
    sides = [field(1, field(1, side)) for side in shape]
    return field(number, field(1, name), field(2, field(1, field(1, dtype), field(2, *sides))))


def node(operator, inputs, output, *attributes):
    return field(1, *(field(1, name) for name in inputs), field(2, output), field(4, operator), *attributes)


def constant(name, values):
    sides = [field(1, side) for side in values.shape]
    return field(5, *sides, field(2, FLOAT), field(8, name), field(9, values.astype("<f4").tobytes()))


def onnx(outputs, **metadata):
    """A model of 64×64 pictures. Each output is `dark` + `slope` × the picture's mean, in an ONNX type."""
    graph = [port(11, "images", FLOAT, [1, 3, 64, 64])]
    graph += [node("ReduceMean", ["images"], "mean", field(5, field(1, "keepdims"), field(3, 0), field(20, 2)))]
    for name, (dark, slope, dtype) in outputs.items():
        graph += [
            constant(f"{name} dark", dark[None]),
            constant(f"{name} slope", slope[None]),
            node("Mul", ["mean", f"{name} slope"], f"{name} change"),
            node("Add", [f"{name} dark", f"{name} change"], f"{name} sum"),
            node("Cast", [f"{name} sum"], name, field(5, field(1, "to"), field(3, dtype), field(20, 2))),
            port(12, name, dtype, [1, *dark.shape]),
        ]
    entries = [field(14, field(1, key), field(2, value)) for key, value in metadata.items()]
    return b"".join([field(1, 7), field(8, field(2, 13)), field(7, field(2, "test"), *graph), *entries])


def yolo(extras, more_outputs=(), **metadata):
    """A detector that finds nothing in the dark. As the picture brightens, a cat walks to the right past a dog."""
    dark = numpy.tile([60, 60, 2, 2, 0, 0, *extras], (ANCHORS, 1)).astype(float)
    slope = numpy.zeros_like(dark)
    dark[5, :4], slope[5, :6] = (8, 24, 16, 12), (48, 0, 0, 0, 0.95, 0)
    dark[9, :4], slope[9, :6] = (20, 40, 12, 8), (0, 0, 0, 0, 0, 0.8)
    return onnx({"output0": (dark.T, slope.T, FLOAT), **dict(more_outputs)}, names="{0: 'cat', 1: 'dog'}", **metadata)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("infer")
    prototypes = numpy.random.default_rng(0).normal(size=(2, 16, 16))
    models = {
        "boxes.onnx": yolo([], task="detect"),
        "pose.onnx": yolo([30, 22, 0.5, 12, 40, 0.25], task="pose", kpt_shape="[2, 3]"),
        "rotated.onnx": yolo([0.5], task="obb"),
        "masks.onnx": yolo([2, -1], {"output1": (prototypes, 0 * prototypes, FLOAT)}, task="segment"),
        "classes.onnx": onnx({"logits": (numpy.array([2.0, 0, 1]), numpy.array([-4.0, 4, 0]), FLOAT)}),
        "raw.onnx": onnx({"odd": (numpy.ones(3), numpy.ones(3), FLOAT), "whole": (numpy.eye(2), 90 * numpy.eye(2), INT64)}),
    }
    for name, model in models.items():
        (folder / name).write_bytes(model)
    # YUV4MPEG needs no encoder. The picture has a still texture, so that its brightening is no cut.
    texture = numpy.random.default_rng(1).integers(0, 40, (96, 96))
    frames = [b"FRAME\n" + (16 + 6 * number + texture).astype("u1").tobytes() + b"\x80" * (96 * 48) for number in range(30)]
    (folder / "dawn.y4m").write_bytes(b"YUV4MPEG2 W96 H96 F25:1 Ip A1:1 C420\n" + b"".join(frames))
    return folder


@pytest.fixture(autouse=True)
def workspace(files, monkeypatch):
    monkeypatch.chdir(files)


def lines_of(arguments):
    """Runs the command, on the engines that the package finds."""
    done = subprocess.run([COMMAND, *arguments.split()], check=True, capture_output=True, text=True, env=os.environ | locations())
    return [json.loads(line) for line in done.stdout.splitlines()]


def assert_same(prediction, line):
    found = line.get("detections", line.get("classes", []))
    assert prediction.labels == [each["label"] for each in found]
    assert prediction.classes.tolist() == [each["class"] for each in found]
    assert prediction.scores == pytest.approx([each["score"] for each in found], abs=2e-4)
    detections = line.get("detections", [])
    for name, key in [("boxes", "box"), ("tracks", "track"), *((name, name) for name in ("keypoints", "landmarks", "corners"))]:
        got = getattr(prediction, name)
        if got is None:
            assert not any(key in each for each in detections)
        else:
            assert len(got) == len(detections)
            numpy.testing.assert_allclose(got.ravel(), numpy.ravel([each[key] for each in detections]), atol=0.06)
    assert (prediction.mask_rles or []) == [each["mask"] for each in detections if "mask" in each]
    for second, each in zip(prediction.then or [], [each for each in detections if "then" in each], strict=True):
        assert_same(second, each["then"])


@pytest.mark.parametrize(
    ("model", "options", "flags", "shapes"),
    [
        ("boxes.onnx", {"classes": ["dog"], "threshold": 0.5}, "--classes dog --threshold 0.5", {}),
        ("boxes.onnx", {"gate": True, "max_age": 0.2}, "--gate --max-age 0.2", {}),
        ("boxes.onnx", {"tile": 64, "every": 10}, "--tile=64 --every 10", {}),
        ("boxes.onnx", {"then": Path("classes.onnx"), "then_top": 2, "then_mean": 0}, "--then classes.onnx --then-top 2 --then-mean 0", {}),
        ("pose.onnx", {"track": True, "max_lost": 1}, "--track --max-lost 1", {"keypoints": (2, 3), "tracks": ()}),
        ("rotated.onnx", {"roi": (8, 8, 72, 72)}, "--roi 8,8,72,72", {"corners": (4, 2)}),
        ("masks.onnx", {"track": True, "gate": True, "max_age": 0.2}, "--track --gate --max-age 0.2", {"masks": (96, 96), "tracks": ()}),
    ],
)
def test_detections_are_the_commands(model, options, flags, shapes):
    results = list(vidinfer.infer("dawn.y4m", model=model, engine="onnxruntime", **options))
    lines = lines_of(f"infer dawn.y4m --model {model} --engine onnxruntime {flags}")
    assert not results[0].labels
    assert results[-1].labels
    for result, line in zip(results, lines, strict=True):
        assert all(getattr(result, name) == line[name] for name in line.keys() - {"detections"})
        assert_same(result, line)
        assert result.boxes.shape == (len(result.labels), 4)
        for name in ("tracks", "keypoints", "landmarks", "corners", "masks"):
            array = getattr(result, name)
            assert array.shape == (len(result.labels), *shapes[name]) if name in shapes else array is None


def test_a_real_models_landmarks_are_the_commands():
    corpus = Path(os.environ.get("VIDINFER_CORPUS", "nowhere"))
    model, clip = corpus / "models/yunet_n_dynamic.onnx", corpus / "clips/webcam_person_fullrange.mkv"
    if not model.exists():
        pytest.skip("VIDINFER_CORPUS has no such model")
    [result] = vidinfer.infer(clip, model, limit=1, engine="onnxruntime")
    assert result.landmarks.shape == (1, 5, 2)
    assert_same(result, *lines_of(f"infer {clip} --model {model} --limit 1 --engine onnxruntime"))


def test_masks_are_their_runs_and_survive_pickling():
    [result] = vidinfer.infer("dawn.y4m", "masks.onnx", frames=[29], roi=(0, 0, 96, 80))
    result = pickle.loads(pickle.dumps(result))
    assert result.masks.dtype == bool
    for mask, rle, box in zip(result.masks, result.mask_rles, result.boxes, strict=True):
        changes = numpy.flatnonzero(numpy.diff(mask.T.ravel(), prepend=False))
        assert changes.tolist() == numpy.cumsum(rle["counts"])[:-1].tolist()
        rows, columns = mask.nonzero()
        assert box[0] - 1 <= columns.min() < columns.max() <= box[2]
        assert box[1] - 1 <= rows.min() < rows.max() <= box[3]


def test_a_classifier_takes_a_list_of_labels_and_any_input():
    data = Path("dawn.y4m").read_bytes()
    options = {"labels": ("night", "day", "dusk"), "top": 2, "frames": [0, 29], "mean": 0, "std": 1}
    results = list(vidinfer.infer([data, io.BytesIO(data)], "classes.onnx", **options))
    for name in ("bytes", "file object"):
        assert [each.labels for each in results if each.source == name] == [["night", "dusk"], ["day", "dusk"]]
    assert (results[0].classes.tolist(), results[0].boxes.shape) == ([0, 2], (0, 4))


def test_raw_outputs_keep_their_types():
    [result] = vidinfer.infer("dawn.y4m", "raw.onnx", head="raw", frames=[20], engine="onnxruntime")
    [line] = lines_of("infer dawn.y4m --model raw.onnx --head raw --frames 20 --engine onnxruntime")
    assert {name: (array.dtype, array.shape) for name, array in result.outputs.items()} == {"odd": ("f4", (3,)), "whole": ("i8", (2, 2))}
    for name, array in result.outputs.items():
        assert array.ravel() == pytest.approx(line["outputs"][name]["data"])
        assert array.flags.writeable


SHAPES = {"lines": {"door": (60, 0, 60, 96)}, "zones": {"mat": numpy.array([[0, 50], [50, 50], [50, 96], [0, 96]])}}


def test_a_files_events_are_the_commands_and_come_with_its_frames():
    results = list(vidinfer.infer(["dawn.y4m", "./dawn.y4m"], "boxes.onnx", engine="onnxruntime", **SHAPES))
    flags = "--engine onnxruntime --events --line door=60,0,60,96 --zone mat=0,50,50,50,50,96,0,96"
    want = lines_of(f"infer dawn.y4m --model boxes.onnx {flags}")
    assert {line["event"] for line in want} == {"start", "cross", "enter", "exit", "end"}
    for index, source in enumerate(["dawn.y4m", "./dawn.y4m"]):
        own = [result for result in results if result.input == index]
        assert [result.frame for result in own] == list(range(30))
        assert all(event.frame <= result.frame for result in own for event in result.events)
        got = [event for result in own for event in result.events]
        assert got == [vidinfer.Event(**line | {"source": source, "box": tuple(line["box"])}) for line in want]


def test_a_live_input_ends_its_tracks():
    results = list(vidinfer.infer("dawn.y4m", "boxes.onnx", live=True, events=True, threshold=0.01, sure_score=0, limit=4))
    assert len([result for result in results if result.received and not result.events_only]) == 4
    kinds = [event.event for result in results for event in result.events]
    assert kinds.count("start") == kinds.count("end") > 0


def test_a_failed_input_leaves_the_others():
    reader = vidinfer.infer(["missing.mp4", "dawn.y4m"], "boxes.onnx", events=True, limit=2, on_error="warn")
    with pytest.warns(vidinfer.InputWarning, match="missing.mp4"):
        assert [result.frame for result in reader] == [0, 1]


def test_a_result_outlives_a_loop_that_is_left():
    with vidinfer.infer("dawn.y4m", "masks.onnx", events=True, start=1) as reader:
        result = next(reader)
    assert result.masks.any()


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"max_lost": 1}, ValueError, "max_lost=, sure_score= and no_track_motion= need track="),
        ({"track": "no"}, ValueError, "track=no: want True or False"),
        ({"frames": []}, ValueError, "frames is empty: want at least one"),
        ({"engine_device": "cuda:9999", "engine": "onnxruntime"}, vidinfer.Error, "onnxruntime gpu:9999"),
        ({"then_top": 1}, ValueError, "then_top= needs then="),
        ({"then_labels": ["a"]}, ValueError, "then_labels= needs then="),
        ({"iou": 0}, ValueError, "iou=0: want a number above 0"),
        ({"lines": {"door": (0, 0, 9, 9)}, "events": False}, ValueError, "lines= needs events="),
        ({"zones": {"mat": [(0, 0), (9, 9)]}}, ValueError, 'zone "mat"'),
        ({"lines": [(0, 0, 9, 9)]}, TypeError, "lines: want a dict"),
        ({"labels": {0: "cat"}}, TypeError, "labels: want a file, or a list"),
        ({"annotate": "drawn.mp4"}, TypeError, "unknown option 'annotate'"),
        ({"model": "missing.onnx"}, vidinfer.Error, "model missing.onnx"),
        ({"model": "raw.onnx"}, vidinfer.Error, "give head=classify"),
        ({"then": "raw.onnx"}, vidinfer.Error, "give then_head=classify"),
        ({"classes": ["cow"]}, vidinfer.Error, "cow"),
    ],
)
def test_the_call_itself_raises_and_names_keywords(options, kind, message):
    with pytest.raises(kind, match=message):
        vidinfer.infer("dawn.y4m", **{"model": "boxes.onnx", **options})


def test_every_keyword_is_a_flag():
    """A keyword that the library did not know would be refused before the value of `iou`, which comes last."""
    own = {"width", "height", "lines", "zones"}
    for name in vidinfer.InferOptions.__annotations__.keys() - own:
        with pytest.raises(ValueError) as raised:
            vidinfer.infer("dawn.y4m", "boxes.onnx", **{name: "1"} | {"iou": 0})
        assert "unknown flag" not in str(raised.value)


ENGINES = """
    import os, sys, vidinfer
    def run():
        reader = vidinfer.infer("dawn.y4m", "boxes.onnx", frames=[29], engine="onnxruntime")
        assert [result.labels for result in reader] == [["cat", "dog"]]
        return "CUDAExecutionProvider" if "onnxruntime gpu" in reader.routes.pop() else "CPUExecutionProvider"
    os.environ["VIDINFER_ONNXRUNTIME"] = "nowhere.so"
    try:
        run()
    except vidinfer.Error as error:
        print(str(error).startswith("install an engine, with `pip install onnxruntime`"))
    del os.environ["VIDINFER_ONNXRUNTIME"]
    sys.path.insert(0, sys.argv[1])
    provider = run()
    print("numpy" in sys.modules, any("capi/libonnxruntime.so" in line for line in open("/proc/self/maps")))
    import numpy, onnxruntime
    session = onnxruntime.InferenceSession("boxes.onnx", providers=[provider])
    assert session.get_providers()[0] == provider
    session.run(None, {"images": numpy.zeros((1, 3, 64, 64), "f4")})
    assert run() == provider
"""


@pytest.mark.parametrize("has_cuda", [False, True])
def test_a_missing_engine_says_what_to_install_and_is_then_found(script, tmp_path, monkeypatch, has_cuda):
    """The build for CUDA is used through Python's module, and the build for the CPU through its own library."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(str(ROOT / folder) for folder in sys.path if folder))
    installed = Path(find_spec("onnxruntime").origin).parent
    provider = "capi/libonnxruntime_providers_cuda.so"
    if (installed / provider).exists():
        has_cuda = True
    elif has_cuda:
        subprocess.run(["cp", "-rs", installed, tmp_path], check=True)
        (tmp_path / "onnxruntime" / provider).touch()
    process = script(ENGINES, tmp_path)
    assert process.communicate()[0].split() == ["True", str(has_cuda), str(not has_cuda)]
    assert process.returncode == 0


@pytest.fixture(scope="module")
def edit(files):
    """A pan, and then a cut to a still scene in which a square moves."""
    random = numpy.random.default_rng(2)
    wide, still, square = (random.integers(30, 220, shape).repeat(4, 0).repeat(4, 1) for shape in [(32, 70), (32, 48), (12, 12)])
    pictures = [wide[:, 2 * number :][:, :192] for number in range(20)]
    for number in range(20):
        pictures.append(still.copy())
        pictures[-1][32:80, 16 + 4 * number :][:, :48] = square
    frames = [b"FRAME\n" + picture.astype("u1").tobytes() + b"\x80" * (192 * 64) for picture in pictures]
    (files / "edit.y4m").write_bytes(b"YUV4MPEG2 W192 H128 F25:1 Ip A1:1 C420\n" + b"".join(frames))
    return "edit.y4m"


def test_shots_are_the_commands(edit):
    shots = list(vidinfer.shots(edit))
    assert [(shot.frame, shot.end_frame, shot.transition) for shot in shots] == [(0, 20, "start"), (20, 40, "cut")]
    assert shots == [vidinfer.Shot(**line, input=0) for line in lines_of(f"shots {edit}")]
    assert list(vidinfer.shots(Path(edit).read_bytes())) == [dataclasses.replace(shot, source="bytes") for shot in shots]


def test_a_shot_of_one_frame_lasts_as_long_as_the_frame(clips):
    assert [shot.end_time for shot in vidinfer.shots(clips["one.mp4"])] == [0.04]


def test_motion_has_the_commands_scenes(edit):
    batches = list(vidinfer.motion(edit, batch=16))
    lines = lines_of(f"motion {edit}")
    for name, key in {"shifts": "shift", "rotations": "rotation", "zooms": "zoom", "cut_scores": "cut_score"}.items():
        got = [value for batch in batches for value in getattr(batch, name)]
        assert got == [pytest.approx(line.get(key), abs=1e-3) for line in lines]
    assert batches[0].shifts[0] == pytest.approx((-2, 0), abs=0.1)
    assert batches[1].shifts[batches[1].frames.index(20)] is None
    regions = [each for batch in batches for each in batch.regions]
    assert regions[-1][0].velocity == pytest.approx((4, 0), abs=0.5)
    for got, line in zip(regions, lines, strict=True):
        assert got == [(tuple(each["box"]), pytest.approx(each["velocity"], abs=0.01)) for each in line["regions"]]
