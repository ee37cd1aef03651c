import json

import numpy
import pytest
import torch
from torchvision.transforms.v2 import functional as transforms

import vidinfer


@pytest.fixture
def processor(tmp_path):
    def save(name, **settings):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "video_preprocessor_config.json").write_text(json.dumps({"video_processor_type": name, **settings}))
        return tmp_path / name

    return save


def test_patches_are_the_resized_frames_in_qwens_order(clips, processor):
    folder = processor("Qwen3VLVideoProcessor", max_frames=5)
    batch = vidinfer.read_clip(clips["a.mp4"], processor=folder, max_pixels=6 * 128 * 96)
    assert (batch.frames, batch.grid) == ([0, 25, 50, 74, 99], (3, 6, 8))
    assert (batch.grid_times, batch.seconds_per_grid) == ([0.5, 2.48, 3.96], 1.6)

    options = {"width": 128, "height": 96, "filter": "bicubic", "mean": 0.5, "std": 0.5}
    frames = numpy.asarray(vidinfer.read_clip(clips["a.mp4"], frames=[*batch.frames, 99], **options))
    want = frames.reshape(3, 2, 3, 3, 2, 16, 4, 2, 16).transpose(0, 3, 6, 4, 7, 2, 1, 5, 8).reshape(3 * 6 * 8, -1)
    numpy.testing.assert_allclose(batch, want, atol=1e-5)


def test_every_call_takes_a_processor(clips, processor):
    options = {"processor": processor("Qwen3VLVideoProcessor"), "dtype": "f16"}
    paths = [clips["a.mp4"], clips["b.mkv"]]
    alone = [vidinfer.read_clip(path, **options) for path in paths]
    with vidinfer.Video(paths[0], **options) as video:
        indexed = [video[alone[0].frames]]
    together = vidinfer.read_clips([{"source": path} for path in paths], **options)
    for batches in (list(vidinfer.read(paths, **options)), together, indexed):
        for got, want in zip(batches, alone, strict=batches is not indexed):
            assert (got.sources, got.frames, got.grid) == (want.sources, want.frames, want.grid)
            numpy.testing.assert_array_equal(got, want)


def test_a_processor_of_frames_gives_ordinary_batches(clips, processor):
    (batch,) = vidinfer.read(clips["a.mp4"], processor=processor("VideoMAEVideoProcessor"), count=2, mean=0, batch=2)
    same = vidinfer.read_clip(clips["a.mp4"], count=2, shorter_side=224, size=224, std=0.5)
    assert batch.grid is None
    numpy.testing.assert_allclose(batch, same, atol=1e-5)


def test_the_shorter_side_is_torchvisions(clips):
    whole = torch.from_dlpack(vidinfer.read_clip(clips["b.mkv"], count=2))
    resized = transforms.resize(whole, [50])
    for options, want in (({}, resized), ({"size": 40}, transforms.center_crop(resized, [40]))):
        got = torch.from_dlpack(vidinfer.read_clip(clips["b.mkv"], count=2, shorter_side=50, layout="ncthw", **options))
        assert (got - want.transpose(0, 1)).abs().mean() < 0.01


def test_a_bad_processor_is_named(clips, processor, tmp_path):
    for options, message in (
        ({"processor": tmp_path}, "has no preprocessor_config.json"),
        ({"processor": "Owner/Model"}, "hf:Owner/Model"),
        ({"processor": processor("NewVideoProcessor")}, "give size=, fit=, mean= and std="),
        ({"max_pixels": 9}, "need processor="),
        ({"shorter_side": 9, "fit": "pad"}, "does not go with fit="),
    ):
        with pytest.raises(ValueError, match=message):
            vidinfer.read(clips["a.mp4"], **options)
    with pytest.raises(TypeError, match="save_pretrained"):
        vidinfer.read(clips["a.mp4"], processor=object())
