import json
import shutil
import threading
from pathlib import Path

import numpy
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler

import vidinfer
from vidinfer.torch import ClipDataset, IndexedClipDataset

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


@pytest.mark.parametrize("spacing", [{}, {"every": 5}, {"fps": 4}, {"fps": "24000/1001"}])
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


def test_a_crop_follows_a_picture_that_shrinks(clips, tmp_path):
    (tmp_path / "joined.h264").write_bytes(Path(clips["no_length.h264"]).read_bytes() + Path(clips["tiny.h264"]).read_bytes())
    samples = list(ClipDataset(tmp_path, length=1, clips_per_video=20, crop_area=(0.5, 0.6), width=8, height=8))
    assert {each["frames"].item() >= 16 for each in samples} == {False, True}
    for each in samples:
        left, top, right, bottom = each["roi"].tolist()
        pixels = 32 * 32 if each["frames"][0] >= 16 else 192 * 144
        assert 0.45 < (right - left) * (bottom - top) / pixels < 0.65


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


def test_a_slower_video_repeats_frames(clips):
    on_show = [0, 0, 1, 1, 2, 2, 3, 3]
    assert vidinfer.read_clip(clips["a.mp4"], fps=50, length=8).frames == on_show
    wanted = [{"source": clips["a.mp4"], "start": start} for start in (0, 1)]
    assert [clip.frames for clip in vidinfer.read_clips(wanted, fps=50, length=8)] == [on_show, [25 + n for n in on_show]]
    assert next(vidinfer.read(clips["a.mp4"], fps=50, limit=8, batch=8)).frames == list(range(8))
    for each in ClipDataset([clips["a.mp4"], clips["b.mkv"]], length=13, fps=60, clips_per_video=5, size=8):
        assert each["times"][-1] - each["times"][0] == pytest.approx(0.2, abs=0.002)


def test_segments_and_views(clips):
    for each in ClipDataset(clips["a.mp4"], segments=4, clips_per_video=5, size=8):
        assert (each["frames"] // 25).tolist() == [0, 1, 2, 3]
    assert IndexedClipDataset(clips["a.mp4"], segments=4, random_frames=False)[0]["frames"].tolist() == [12, 37, 62, 87]
    views = IndexedClipDataset(clips["a.mp4"], length=1, clips_per_video=2, random_frames=False)
    assert [each["frames"].item() for each in views] == [25, 75]


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_the_usual_recipes(paths, device):
    options = {"length": 4, "size": 32, "shorter_side": 40, "layout": "ncthw", "device": device}
    centred, cropped = IndexedClipDataset(paths, **options), IndexedClipDataset(paths, crop_shorter_side=(48, 72), **options)
    for dataset, scaling in ((centred, {"shorter_side": 40}), (cropped, {})):
        for each in dataset.__getitems__([0, 1, 2]):
            clip = vidinfer.read_clip(each["source"], frames=each["frames"], roi=each["roi"], size=32, device=device, **scaling)
            assert torch.equal(each["video"], torch.from_dlpack(clip).transpose(0, 1))
    left, top, right, bottom = cropped[0]["roi"].tolist()
    assert 144 * 32 / 72 <= right - left == bottom - top <= 144 * 32 / 48


def test_a_transform_gets_the_clip(paths):
    plain, changed = (next(iter(ClipDataset(paths, transform=each, **RANDOM))) for each in (None, torch.neg))
    assert torch.equal(changed["video"], -plain["video"])


def test_the_indexed_dataset_has_the_same_clips(paths, monkeypatch):
    indexed, iterable = IndexedClipDataset(paths, **RANDOM), ClipDataset(paths, shuffle=False, **RANDOM)
    indexed.set_epoch(3)
    iterable.set_epoch(3)
    whole = keys(iterable)
    assert keys([indexed[0], indexed[-1]]) == [whole[0], whole[-1]]
    with pytest.raises(IndexError, match="15 clips"):
        indexed[15]
    monkeypatch.delattr(IndexedClipDataset, "__getitem__")  # a loader reads each batch in one call
    sampler = DistributedSampler(indexed, num_replicas=2, rank=1)
    batches = DataLoader(indexed, batch_size=4, sampler=sampler, collate_fn=keys)
    assert sum(batches, []) == [whole[index] for index in sampler]


def test_the_length_is_this_ranks(paths, tmp_path):
    (tmp_path / "list.txt").write_text("\n".join(paths))
    for drop_last, lengths in ((False, [8, 7]), (True, [7, 7])):
        ranks = [ClipDataset(f"@{tmp_path}/list.txt", rank=rank, world_size=2, drop_last=drop_last, **RANDOM) for rank in range(2)]
        assert [len(each) for each in ranks] == lengths


@pytest.fixture
def folders(clips, tmp_path):
    for name in ("dog/1.mp4", "dog/2.mp4", "cat/3.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(clips["short.mp4"], tmp_path / name)
    (tmp_path / "names.csv").write_text("path,label,score\ncat/3.mp4,cat,1\ndog/1.mp4,dog,2.5\ndog/2.mp4,dog,3\n")
    return tmp_path


def test_labels(folders):
    def labels(paths=folders, **options):
        return next(iter(DataLoader(ClipDataset(paths, length=1, shuffle=False, **options), batch_size=3)))["label"]

    listed = {"paths": f"@{folders}/names.csv", "root": folders, "labels": "list"}
    assert ClipDataset(folders, length=1, labels="folders").classes == ["cat", "dog"]
    for options in (
        {"labels": "folders"},
        listed,
        {"paths": listed["paths"], "root": folders, "labels": numpy.array([0, 1, 1])},
        {"paths": [folders / "cat", folders / "dog"], "labels": numpy.array(["b", "a"]), "classes": ["b", "a"]},
        {"labels": lambda source: Path(source).parent.name, "classes": ["cat", "dog"]},
        {"paths": [folders / "cat", folders / "dog"], "labels": [0, 1]},
        {"labels": {folders / "cat/3.mp4": 0, "dog/1.mp4": 1, "2": 1}},
        {"labels": lambda source: int("/dog/" in source)},
    ):
        got = labels(**options)
        assert (got.tolist(), got.dtype) == ([0, 1, 1], torch.int64), options
    assert labels(**listed, classes=["dog", "bird", "cat"]).tolist() == [2, 0, 0]
    assert labels(**listed, label_column="score").tolist() == [1, 2.5, 3]
    shutil.copy(folders / "dog/1.mp4", folders / "cat/1.mp4")
    for wrong, complaint in (([0, 1], "there are 2 labels"), ({"1": 0}, "no key for .*3.mp4"), (dict.fromkeys("123", 0), "fits both")):
        with pytest.raises(ValueError, match=complaint):
            labels(labels=wrong)


def test_doubtful_labels_are_refused(folders):
    with pytest.raises(ValueError, match="a mapping or a function"):
        ClipDataset(folders / "dog", length=1, labels=[0, 1])
    two = [folders / "cat", folders / "dog"]
    for blank in (None, "", float("nan"), numpy.float32("nan"), torch.tensor(float("nan"))):
        with pytest.raises(ValueError, match="1.mp4 has no label"):
            ClipDataset(two, length=1, labels=[1, blank])
    for wrong in ("cow", 2):
        with pytest.raises(ValueError, match="not among the 2 classes"):
            ClipDataset(two, length=1, labels=["cat", wrong], classes=["cat", "dog"])


def test_a_stand_in_has_its_own_label(clips):
    dataset = IndexedClipDataset(["missing.mp4", "gone.mp4", clips["a.mp4"]], length=1, labels=[5, 6, 7], on_error="warn")
    with pytest.warns(vidinfer.InputWarning):
        assert [(each["input"], each["label"]) for each in dataset] == [(2, 7)] * 3


@pytest.mark.parametrize("taken", [0, 4, 15])
def test_a_state_resumes_without_reading_what_it_skips(paths, taken, monkeypatch):
    first, second = ClipDataset(paths, **RANDOM), ClipDataset(paths, jobs=3, **RANDOM)
    first.set_epoch(2)
    whole, loop = keys(first), iter(first)
    for _ in range(taken):
        next(loop)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert second.state_dict() == first.state_dict()
    asked, read = [], second._clips.read
    monkeypatch.setattr(second._clips, "read", lambda numbers, **more: asked.extend(numbers) or read(numbers, **more))
    second.set_epoch(2)
    assert (keys(second), len(asked)) == (whole[taken:], 15 - taken)
    assert keys(second) == whole


def test_a_state_from_other_settings_is_refused(paths):
    state = ClipDataset(paths, **RANDOM).state_dict()
    for name, value in {"seed": 1, "every": 2, "world_size": 2, "crop_area": (0.1, 1)}.items():
        with pytest.raises(ValueError, match=f"other settings: {name} was"):
            ClipDataset(paths, **RANDOM | {name: value}).load_state_dict(state)
    with pytest.raises(ValueError, match="videos was 3"):
        ClipDataset(paths[::-1], **RANDOM).load_state_dict(state)


def test_reading_goes_on_between_steps(paths, monkeypatch):
    dataset, asked, all_asked = ClipDataset(paths, jobs=1, **RANDOM), [], threading.Event()
    read = dataset._clips.read

    def counted(numbers, **more):
        asked.extend(numbers)
        if len(asked) == len(dataset):
            all_asked.set()
        return read(numbers, **more)

    monkeypatch.setattr(dataset._clips, "read", counted)
    loop = iter(dataset)
    next(loop)
    assert all_asked.wait(120)


def test_workers_fork_after_the_length_and_the_labels(script, folders):
    program = """
        import sys
        from functools import partial
        from importlib.util import find_spec
        from torch.utils.data import DataLoader
        from vidinfer.torch import ClipDataset, IndexedClipDataset

        options = dict(length=1, clips_per_video=4, labels="folders", size=8)
        indexed, clips = IndexedClipDataset(sys.argv[1], **options), ClipDataset(sys.argv[1], **options)
        workers = dict(num_workers=2, multiprocessing_context="fork")
        assert len(list(DataLoader(indexed, shuffle=True, **workers))) == len(clips) == 12
        whole = [(each["input"].item(), each["frames"].item()) for each in DataLoader(clips, **workers)]
        resumed = ClipDataset(sys.argv[1], **options)
        resumed.load_state_dict(clips.state_dict())
        assert [len(list(DataLoader(resumed, **workers))) for _ in range(2)] == [0, 12]
        unfinished = ClipDataset(sys.argv[1], **options | {"clips_per_video": 9})
        next(iter(DataLoader(unfinished, **workers)))
        for fails in (unfinished.state_dict, partial(ClipDataset, sys.argv[1], length=1, count=2)):
            try:
                fails()
            except (RuntimeError, ValueError) as error:
                print(error)
        if find_spec("torchdata"):
            from torchdata.stateful_dataloader import StatefulDataLoader

            first, second = (StatefulDataLoader(ClipDataset(sys.argv[1], **options), **workers) for _ in range(2))
            loop = iter(first)
            for _ in range(5):
                next(loop)
            second.load_state_dict(first.state_dict())
            assert [(each["input"].item(), each["frames"].item()) for each in second] == whole[5:]
    """
    process = script(program, folders)
    output = process.communicate()[0]
    assert (process.returncode, "StatefulDataLoader" in output, "must equal length" in output) == (0, True, True)


def test_wrong_options_are_refused_at_once(clips):
    for options, complaint in (
        ({"crop_area": 0.5}, "pairs"),
        ({"crop_area": (0.9, 0.5), "size": 8}, "crop area 0.9 to 0.5"),
        ({"crop_area": (0.5, 0.9)}, "width and a height"),
        ({"crop_shorter_side": (4, 16), "size": 8}, "holds the crop of 8x8"),
        ({"flip_chance": float("nan")}, "flip_chance"),
        ({"segments": 3}, "must equal length"),
        ({"segments": 2, "fps": 5}, "at most one"),
        ({"frames": [1]}, "do not go with random clips"),
        ({"labels": "list"}, "put @ before"),
        ({"lenght": 1}, "unknown option"),
    ):
        with pytest.raises((TypeError, ValueError), match=complaint):
            ClipDataset(clips["a.mp4"], length=2, **options)


def test_a_bad_file_is_named(clips):
    with pytest.raises(vidinfer.InputError, match="missing.mp4"):
        ClipDataset(["missing.mp4", clips["a.mp4"]], length=1)
    for missing in ("missing/", "@missing.csv"):
        with pytest.raises(ValueError, match=missing):
            ClipDataset([missing, clips["a.mp4"]], length=1, on_error="warn")
    with pytest.warns(vidinfer.InputWarning, match="missing.mp4"):
        assert len(list(ClipDataset(["missing.mp4", clips["a.mp4"]], length=1, on_error="warn"))) == 1
        assert len(list(ClipDataset(["missing.mp4", clips["a.mp4"]], length=1, on_error="warn", drop_last=True))) == 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA GPU")
def test_clips_on_the_gpu_are_those_on_the_host(paths):
    for there, here in zip(ClipDataset(paths, device="cuda", **RANDOM), ClipDataset(paths, device="go", **RANDOM), strict=True):
        assert there["video"].is_cuda
        numpy.testing.assert_allclose(there["video"].cpu(), here["video"], atol=1 / 255)
