import io
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest

import vidinfer

SMALL = {"width": 64, "height": 48, "dtype": "u8"}


def whole(source):
    return numpy.concatenate([numpy.from_dlpack(batch) for batch in vidinfer.read(source, **SMALL)])


class Dribbling:
    """Has only read and seek, and gives less than it is asked for."""

    def __init__(self, data):
        self.file, self.on_read = io.BytesIO(data), lambda: None
        self.seek = self.file.seek

    def read(self, size):
        self.on_read()
        return self.file.read(min(size, 1000))


SOURCES = {"path": Path, "bytes": Path.read_bytes, "view": lambda path: memoryview(path.read_bytes())}
SOURCES |= {"file": lambda path: io.BytesIO(path.read_bytes()), "dribbling": lambda path: Dribbling(path.read_bytes())}


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("name", ["a.mp4", "b.mkv"])
def test_every_source_gives_the_frames_of_reading_through(clips, name, kind):
    want, source = whole(clips[name]), SOURCES[kind](Path(clips[name]))
    numbers = numpy.arange(len(want))
    with vidinfer.Video(source, **SMALL) as video:
        assert len(video) == len(want)
        for key in (5, -1, slice(10, 50, 2), slice(None, None, -7), [3, 1, 3], numpy.array([-2, 7]), numpy.int64(6), range(3)):
            batch = video[key]
            assert batch.frames == numpy.atleast_1d(numbers[key]).tolist()
            assert numpy.array_equal(batch, want[batch.frames])
    assert numpy.array_equal(whole(source), want)
    assert numpy.array_equal(vidinfer.read_clip(source, frames=[40, 2], **SMALL), want[[40, 2]])
    assert vidinfer.probe(source, exact=True).frame_count == len(want)


def test_times_and_facts(clips):
    with vidinfer.Video(clips["a.mp4"], **SMALL) as video:
        assert video.times == video.pts == pytest.approx([n / 25 for n in range(100)])
        assert video.keyframes == [0, 25, 50, 75]
        assert video.at([0.5, 0.079, 3.999]).frames == [12, 1, 99]
        assert video.at(0.079, tolerance=0.002).frames == [2]
        assert [batch.frames[0] for batch in video] == list(range(100))
        info = video.info
        assert (info.codec, info.pixel_format, info.color_range, info.rotation, info.duration) == ("h264", "yuv420p", "limited", 0, 4)
        assert info.bit_rate == pytest.approx(2 * Path(clips["a.mp4"]).stat().st_size, rel=0.1)
    assert vidinfer.Video(clips["no_length.h264"]).pts == [None] * 16
    assert vidinfer.read_clip(clips["a.mp4"], times=[2, 0.5, 2], **SMALL).frames == [50, 12, 50]


def test_errors_say_what_is_wrong(clips):
    video = vidinfer.Video(clips["a.mp4"], **SMALL)
    for ask, kind, complaint in [
        (lambda: video[100], IndexError, "frame 100 is out of range, since there are 100"),
        (lambda: video[[0, -101]], IndexError, "frame -101"),
        (lambda: video[5:5], IndexError, "holds none"),
        (lambda: video[1.5], TypeError, "integer"),
        (lambda: video[numpy.zeros(100, bool)], TypeError, "mask"),
        (lambda: video.at(4), vidinfer.InputError, "past the end"),
        (lambda: video.at(0.02, tolerance=0), vidinfer.InputError, "nearest frame"),
        (lambda: video.at(float("nan")), ValueError, "seconds"),
        (lambda: pickle.dumps(video), TypeError, "open it in the process"),
        (lambda: vidinfer.Video(clips["a.mp4"], fps=2), ValueError, "fps does not go"),
        (lambda: vidinfer.Video(b""), vidinfer.InputError, "empty"),
        (lambda: vidinfer.Video(b"<html>404 Not Found</html>"), vidinfer.InputError, "bytes: "),
        (lambda: vidinfer.Video(io.StringIO("x")), TypeError, "'rb'"),
        (lambda: vidinfer.Video(str(Path(clips["a.mp4"]).parent)), ValueError, "one file"),
    ]:
        with pytest.raises(kind, match=complaint):
            ask()
    batch = video[0]
    video.close()
    video.close()
    with pytest.raises(ValueError, match="closed"):
        video[0]
    assert numpy.array_equal(batch, whole(clips["a.mp4"])[:1])


@pytest.mark.parametrize("error", [OSError("the bucket is gone"), KeyboardInterrupt()])
def test_a_file_object_that_raises(clips, error):
    def fail():
        raise error

    file = Dribbling(Path(clips["b.mkv"]).read_bytes())
    video, file.on_read = vidinfer.Video(file, **SMALL), fail
    for ask in (lambda: video[40], lambda: vidinfer.Video(file), lambda: whole(file), lambda: vidinfer.read_clip(file, count=2)):
        with pytest.raises((vidinfer.InputError, KeyboardInterrupt)) as raised:
            ask()
        assert error in (raised.value, raised.value.__cause__)
        assert str(error) in str(raised.value)
    file.on_read = lambda: None
    assert video[40].frames == [40]


def test_closing_ends_a_read_on_another_thread(clips):
    file, is_reading, is_closed = Dribbling(Path(clips["a.mp4"]).read_bytes()), threading.Event(), threading.Event()
    video = vidinfer.Video(file, **SMALL)
    file.on_read = lambda: (is_reading.set(), is_closed.wait())
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(lambda: video[90])
        is_reading.wait()
        video.close()
        is_closed.set()
        with pytest.raises(ValueError, match="closed"):
            reading.result()


def test_threads_share_a_video(clips):
    want, video = whole(clips["a.mp4"]), vidinfer.Video(io.BytesIO(Path(clips["a.mp4"]).read_bytes()), **SMALL)
    numbers = numpy.random.default_rng(0).permutation(100)[:40]
    with ThreadPoolExecutor(4) as pool:
        assert numpy.array_equal(numpy.concatenate(list(pool.map(video.__getitem__, numbers))), want[numbers])


def test_many_clips_in_one_call(clips):
    file = io.BytesIO(Path(clips["b.mkv"]).read_bytes())
    asked = [
        {"source": clips["a.mp4"], "frames": [70, 3], "flip": True},
        {"source": file, "start": 1, "every": 2, "roi": (8, 8, 90, 90)},
        {"source": clips["a.mp4"], "times": [1.5], "length": 2},
        {"source": file, "count": 4},
    ]
    for clip, batch in zip(asked, vidinfer.read_clips(asked, length=4, **SMALL), strict=True):
        options = {"length": 4, **clip, **SMALL}
        want = vidinfer.read_clip(options.pop("source"), **options)
        assert (batch.frames, batch.sources) == (want.frames, want.sources)
        assert numpy.array_equal(batch, want)
    assert vidinfer.read_clips([]) == []
    with pytest.raises(vidinfer.InputError, match=r"missing\.mp4"):
        vidinfer.read_clips([*asked, {"source": "missing.mp4"}], **SMALL)
    with pytest.raises(TypeError, match="clip 0: 'width'"):
        vidinfer.read_clips([{"source": file, "width": 8}])
