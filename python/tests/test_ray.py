import json
import random
import subprocess
import sys
import zlib
from pathlib import Path

import numpy
import pytest
import torch

import vidinfer

ray = pytest.importorskip("ray", reason="Ray is not installed")

from ray.cluster_utils import Cluster  # noqa: E402

from vidinfer.ray import _plan, read_videos  # noqa: E402

SMALL = {"width": 96, "height": 64, "dtype": "u8"}


@pytest.fixture(autouse=True)
def ray_settings(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Ray's workers would otherwise lower their own priority, and starve on a busy machine.
    monkeypatch.setenv("RAY_worker_niceness", "0")


@pytest.fixture
def cluster():
    noticing = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 6}
    memory = {"object_store_memory": 200 << 20}
    head = {"num_cpus": 0, "include_dashboard": False, "_system_config": noticing, **memory}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    for _ in range(2):
        cluster.add_node(num_cpus=1, **memory)
    ray.init(cluster.address)
    yield cluster
    ray.shutdown()
    cluster.shutdown()


def rows_of(paths, device="cpu", **options):
    return sorted(
        (source, frame, time, zlib.crc32(tensor))
        for batch in vidinfer.read(paths, device=device, **options)
        for source, frame, time, tensor in zip(batch.sources, batch.frames, batch.times, numpy.from_dlpack(batch), strict=True)
    )


def seen(row):
    return row["source"], row["frame"], row["time"], zlib.crc32(numpy.ascontiguousarray(row["tensor"]))


def test_every_frame_comes_once_though_a_node_is_killed(cluster, clips, monkeypatch, tmp_path):
    paths, got = list(clips.values()), []

    def on_node(batch):
        import time

        time.sleep(0.04)
        return {**batch, "node": [ray.get_runtime_context().get_node_id()] * len(batch["frame"])}

    # Small blocks leave the killed tasks with some of their output given.
    ray.data.DataContext.get_current().target_max_block_size = 600_000
    for row in read_videos(paths, piece_seconds=5, **SMALL).map_batches(on_node, batch_size=32).iter_rows():
        got.append(seen(row))
        if len(got) == 200:
            cluster.remove_node(next(node for node in cluster.worker_nodes if node.node_id == row["node"]), allow_graceful=False)
    assert len(cluster.worker_nodes) == 1
    assert sorted(got) == rows_of(paths, **SMALL)

    monkeypatch.chdir(Path(clips["a.mp4"]).parent)
    assert {row["source"] for row in read_videos("a.mp4", count=1, on_error="warn", **SMALL).take_all()} == {"a.mp4"}
    for options in ({"fps": 0.7, "start": 1.1}, {"count": 3}):
        with pytest.warns(vidinfer.InputWarning, match="missing.mp4"):
            dataset = read_videos([clips["long.mp4"], "missing.mp4", clips["a.mp4"]], piece_seconds=20, on_error="warn", **options, **SMALL)
        assert sorted(map(seen, dataset.take_all())) == rows_of([clips["long.mp4"], clips["a.mp4"]], **options, **SMALL)

    # The checks below share this cluster, since starting another would take longer than they do.
    check_an_empty_selection_fails_in_parts(clips)
    check_processors(clips, tmp_path, monkeypatch)


def check_an_empty_selection_fails_in_parts(clips):
    with pytest.raises(Exception, match="a.mp4: the selection cannot be met: it holds no frame"):
        read_videos(clips["a.mp4"], keyframes=True, start=0.1, end=0.9, piece_seconds=0.4).take_all()


def check_processors(clips, folder, monkeypatch):
    monkeypatch.chdir(folder)
    for name, file, config in [
        ("vit", "preprocessor_config.json", {"image_processor_type": "ViTImageProcessor", "size": 32}),
        ("qwen", "video_preprocessor_config.json", {"video_processor_type": "Qwen3VLVideoProcessor"}),
    ]:
        (folder / name).mkdir()
        (folder / name / file).write_text(json.dumps(config))
    paths = [clips["a.mp4"], clips["sixteen.mp4"], clips["b.mkv"]]
    frames = read_videos(paths, processor="vit", fps=2, piece_seconds=3).take_all()
    assert sorted(map(seen, frames)) == rows_of(paths, processor="vit", fps=2)

    # The first video is longer than a piece. The other two share a piece, and their tensors differ in shape.
    rows = read_videos(paths, processor="qwen", piece_seconds=3.5).take_all()
    assert sorted(row["source"] for row in rows) == sorted(paths)
    for row in rows:
        want = vidinfer.read_clip(row["source"], processor="qwen", device="cpu")
        numpy.testing.assert_array_equal(row["tensor"], want, strict=True)
        for column in ("frames", "times", "grid", "grid_times", "seconds_per_grid"):
            numpy.testing.assert_array_equal(row[column], getattr(want, column))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA GPU")
def test_pieces_share_a_gpu(clips):
    paths, options = [clips["long.mp4"], clips["a.mp4"]], {"decode": "nvdec", **SMALL}
    with ray.init(num_cpus=4, num_gpus=1, include_dashboard=False, object_store_memory=200 << 20):
        got = read_videos(paths, num_gpus=1 / 4, piece_seconds=16, **options).take_all()
    assert sorted(map(seen, got)) == rows_of(paths, "auto", **options)


def test_pieces_are_even_and_cover_each_video():
    chance = random.Random(8)
    for _ in range(20):
        lengths = [chance.choice([chance.uniform(1, 30), chance.uniform(100, 5000)]) for _ in range(50)]
        infos = [vidinfer.Info(1, 1, 1, "", 25, seconds, 0, live=False) for seconds in lengths]
        pieces = _plan([({"path": index, "start": 0, "end": 0}, info) for index, info in enumerate(infos)], 120, divisible=True)
        reached = {}
        for piece in pieces:
            seconds = 0
            for each in piece:
                assert each["part"]["From"] == reached.get(each["path"], 0)
                reached[each["path"]] = each["part"]["To"]
                seconds += (each["part"]["To"] / 1e9 or lengths[each["path"]]) - each["part"]["From"] / 1e9
            assert seconds < 180
        assert reached == dict.fromkeys(range(50), 0)
        assert len(pieces) < 1.3 * sum(lengths) / 120


def test_the_sample_writes_embeddings(clips, tmp_path):
    import pyarrow.parquet

    sample = Path(__file__).parents[2] / "samples/embeddings/embeddings.py"
    subprocess.run([sys.executable, sample, clips["a.mp4"], tmp_path / "out", "--model", "resnet18", "--weights", "none"], check=True)
    table = pyarrow.parquet.read_table(tmp_path / "out").sort_by("frame")
    assert (table["frame"].to_pylist(), len(table["embedding"][0])) == ([0, 25, 50, 75], 512)


@pytest.mark.parametrize("dtype", ["bf16", "bfloat16", "BF16"])
def test_a_type_that_arrow_lacks_is_refused_at_once(clips, dtype):
    with pytest.raises(ValueError, match="cannot hold bf16"):
        read_videos(clips["a.mp4"], dtype=dtype)
