from pathlib import Path

import numpy
import pytest
import torch
from torch.utils.data import DataLoader

import vidinfer
from vidinfer.torch import ClipDataset

RANDOM = {"length": 4, "every": 3, "clips_per_video": 5, "crop_area": (0.2, 0.9), "flip_chance": 0.5, "width": 32, "height": 24}


def keys(samples):
    return [
        (each["source"], *each["frames"].tolist(), *each["roi"].tolist(), bool(each["flip"]), each["video"].sum().item())
        for each in samples
    ]


@pytest.fixture
def paths(clips):
    return [clips["a.mp4"], clips["b.mkv"], clips["long.mp4"]]


def test_a_sample_is_the_clip_that_it_names(paths):
    samples = list(ClipDataset(paths, **RANDOM))
    assert {each["flip"] for each in samples} == {False, True}
    for each in samples:
        assert each["frames"].diff().tolist() == [3, 3, 3]
        clip = vidinfer.read_clip(each["source"], frames=each["frames"], roi=each["roi"], flip=each["flip"], width=32, height=24)
        assert torch.equal(each["video"], torch.from_dlpack(clip))


@pytest.mark.parametrize("spacing", [{}, {"every": 5}, {"fps": 4}, {"fps": "30000/1001"}])
def test_clips_fit_their_videos_and_windows(clips, spacing):
    for each in ClipDataset(clips["a.mp4"], length=6, clips_per_video=40, start=1, width=8, height=8, **spacing):
        assert each["frames"].diff().min() > 0
        assert each["times"][0] >= 1
    assert next(iter(ClipDataset(clips["short.mp4"], length=5)))["frames"].tolist() == [0, 1, 2, 2, 2]


@pytest.mark.parametrize("spacing", [{}, {"fps": numpy.float32(25)}])
@pytest.mark.parametrize("name", ["sixteen.mp4", "long_audio.mkv", "no_length.h264"])
def test_every_start_comes_whatever_the_headers_say(clips, name, spacing):
    samples = list(ClipDataset(clips[name], length=14, clips_per_video=30, width=8, height=8, **spacing))
    assert {tuple(each["frames"].tolist()) for each in samples} == {tuple(range(start, start + 14)) for start in range(3)}


def test_a_crop_gives_way_where_the_picture_shrinks(clips, tmp_path):
    (tmp_path / "joined.h264").write_bytes(Path(clips["no_length.h264"]).read_bytes() + Path(clips["tiny.h264"]).read_bytes())
    samples = list(ClipDataset(tmp_path, length=1, clips_per_video=20, crop_area=(0.5, 0.6), width=8, height=8))
    assert {tuple(each["roi"].tolist()) for each in samples if each["frames"][0] >= 16} == {(0, 0, 32, 32)}


def test_the_seed_and_the_epoch_decide_everything(paths):
    dataset = ClipDataset(paths, seed=1, **RANDOM)
    first = keys(dataset)
    assert first == keys(ClipDataset(paths, seed=1, jobs=3, **RANDOM)) != keys(ClipDataset(paths, seed=2, **RANDOM))
    assert [key[0] for key in first] != sorted(key[0] for key in first)
    dataset.set_epoch(1)
    assert not set(first) & set(keys(dataset))


def test_ranks_and_workers_share_an_epoch(paths):
    whole, ranks = ClipDataset(paths, **RANDOM), [ClipDataset(paths, rank=rank, world_size=2, **RANDOM) for rank in range(2)]
    loader = DataLoader(ranks[0], batch_size=None, num_workers=2, multiprocessing_context="spawn", persistent_workers=True)
    for epoch in range(2):
        for dataset in (whole, *ranks):
            dataset.set_epoch(epoch)
        assert sorted(keys(loader) + keys(ranks[1])) == sorted(keys(whole))
    assert [len(keys(ClipDataset(paths, rank=rank, world_size=2, drop_last=True, **RANDOM))) for rank in range(2)] == [7, 7]


def test_samples_collate(paths):
    batch = next(iter(DataLoader(ClipDataset(paths, **RANDOM), batch_size=2)))
    assert (batch["video"].shape, batch["roi"].shape, len(batch["source"])) == ((2, 4, 3, 24, 32), (2, 4), 2)


def test_a_bad_file_is_named(clips):
    with pytest.raises(TypeError, match="pairs"):
        ClipDataset(clips["a.mp4"], length=1, crop_area=0.5)
    with pytest.raises(vidinfer.InputError, match="missing.mp4"):
        list(ClipDataset(["missing.mp4", clips["a.mp4"]], length=1))
    with pytest.warns(vidinfer.InputWarning, match="missing.mp4"):
        assert len(list(ClipDataset(["missing.mp4", clips["a.mp4"]], length=1, on_error="warn"))) == 1
        assert len(list(ClipDataset(["missing.mp4", clips["a.mp4"]], length=1, on_error="warn", drop_last=True))) == 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA GPU")
def test_clips_on_the_gpu_are_those_on_the_host(paths):
    for there, here in zip(ClipDataset(paths, device="cuda", **RANDOM), ClipDataset(paths, device="go", **RANDOM), strict=True):
        assert there["video"].is_cuda
        numpy.testing.assert_allclose(there["video"].cpu(), here["video"], atol=1 / 255)
