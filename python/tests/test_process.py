import os
import signal
import time
from importlib.util import find_spec
from pathlib import Path

import pytest


def finish(process):
    try:
        output = process.communicate(timeout=300)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return output


def test_ctrl_c_interrupts_a_wait(script, clips, tmp_path):
    os.mkfifo(tmp_path / "silent")
    program = """
        import signal, sys, vidinfer
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs inherit it ignored
        try:
            for batch in vidinfer.read(sys.argv[1:], jobs=2, batch=1, limit=1):
                print("waiting", flush=True)
        except KeyboardInterrupt:
            print("interrupted")
    """
    process = script(program, clips["a.mp4"], tmp_path / "silent")
    assert process.stdout.readline() == "waiting\n"
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert finish(process) == "interrupted\n"


def test_exit_ends_threads_quietly_and_never_as_if_they_had_finished(script, clips, tmp_path, capfd):
    os.mkfifo(tmp_path / "silent")
    program = """
        import atexit, io, sys, threading
        path, silent = sys.argv[1:]

        @atexit.register  # before the import, so that it runs after vidinfer has stopped
        def last():
            for thread in threads:
                thread.join()
            print(len(vidinfer.read_clip(path, length=2)))
            try:
                list(unfinished)
            except vidinfer.Error as error:
                print(error)

        import vidinfer
        small, data, video = {"size": 8, "device": "cpu"}, open(path, "rb").read(), vidinfer.Video(path)
        unfinished, waiting = vidinfer.read(path, batch=1), vidinfer.read(silent)
        steps = [
            lambda: sum(map(len, vidinfer.read(path, **small))) == 16,
            lambda: sum(map(len, vidinfer.read(io.BytesIO(data), **small))) == 16,
            lambda: len(vidinfer.read_clips([{"source": path}] * 2, length=2, **small)) == 2,
            lambda: vidinfer.read_clip(path, length=2, **small),
            lambda: vidinfer.probe(path),
            lambda: vidinfer.Video(data, **small)[:9],
            lambda: video[3],
        ]
        running = threading.Barrier(len(steps) + 1)

        def loop(step):
            step(), running.wait()
            while step():
                pass
            print("it ended early")

        threads = [threading.Thread(target=loop, args=[step], daemon=True) for step in steps]
        threads.append(threading.Thread(target=lambda: print(list(waiting)), daemon=True))
        for thread in threads:
            thread.start()
        running.wait()
    """
    output = finish(script(program, clips["sixteen.mp4"], tmp_path / "silent"))
    assert (output, capfd.readouterr().err) == ("2\nthe call was stopped, because Python is exiting\n", "")


def test_a_dataset_outlasts_the_main_thread_and_ends_quietly_at_exit(script, clips, capfd):
    program = """
        import atexit, sys, threading
        atexit.register(lambda: daemon.join())  # exit itself waits only briefly
        from vidinfer.torch import ClipDataset
        def epoch():
            return len(list(ClipDataset(sys.argv[1], length=2, size=8, clips_per_video=9, jobs=2, prefetch=2)))
        def loop():
            while epoch() == 9:
                pass
            print("it ended early")
        def after_main():
            threading.main_thread().join()
            print(epoch())
        epoch()
        daemon = threading.Thread(target=loop, daemon=True)
        daemon.start()
        threading.Thread(target=after_main).start()
    """
    assert (finish(script(program, clips["sixteen.mp4"])), capfd.readouterr().err) == ("9\n", "")


def test_threads_that_make_datasets_end_quietly_at_exit(script, clips, capfd):
    program = """
        import atexit, sys, threading
        atexit.register(lambda: [thread.join() for thread in threads])
        from vidinfer.torch import ClipDataset
        running = threading.Barrier(3)
        def loop():
            ClipDataset(sys.argv[1], length=2), running.wait()
            while True:
                ClipDataset(sys.argv[1], length=2)
        threads = [threading.Thread(target=loop, daemon=True) for _ in range(2)]
        for thread in threads:
            thread.start()
        running.wait()
    """
    assert (finish(script(program, clips["sixteen.mp4"])), capfd.readouterr().err) == ("", "")


def test_a_fork_is_told_what_to_do(script, clips):
    program = """
        import os, sys, numpy, vidinfer
        reader = vidinfer.read(sys.argv[1], batch=1)
        batch = next(reader)
        array = numpy.from_dlpack(batch)
        if os.fork() == 0:
            for use in (lambda: next(reader), lambda: vidinfer.probe(sys.argv[1]), batch.__dlpack__):
                try:
                    use()
                except vidinfer.Error as error:
                    print(error)
            del reader, batch, array, use
            sys.exit()
        assert os.wait()[1] == 0 and sum(map(len, reader)) == 99
    """
    assert finish(script(program, clips["a.mp4"])).count("multiprocessing_context='spawn'") == 3


NEIGHBOURS = ["vidinfer", "torch", "torchcodec.decoders", "pyarrow.parquet", "pandas", "av", "cv2", "onnxruntime", "jax"]


@pytest.mark.parametrize("order", [NEIGHBOURS, NEIGHBOURS[::-1]], ids=["first", "last"])
def test_packages_may_be_imported_in_any_order(script, clips, order, monkeypatch):
    """Each package comes both before and after each other one. Every import is followed by a read.

    The other FFmpegs then decode beside ours, and the process leaves with a reader still open.
    """
    if missing := [name for name in order if not find_spec(name.split(".")[0])]:
        pytest.skip(f"{missing} are not installed")
    # torchcodec brings no FFmpeg of its own.
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{Path(__file__).parents[2]}/.deps/lib:{os.environ.get('LD_LIBRARY_PATH', '')}")
    program = """
        import ctypes, importlib, sys
        path, pictures = sys.argv[1], set()
        for name in sys.argv[2:]:
            importlib.import_module(name)
            if vidinfer := sys.modules.get("vidinfer"):
                clip = vidinfer.read_clip(path, frames=[30], dtype="u8", device="cpu")
                pictures.add(ctypes.string_at(clip.address, 3 * 192 * 144))
        print(len(pictures), len(sys.modules["torchcodec.decoders"].VideoDecoder(path)[:3]), sys.modules["pandas"].Series([1, 2]).sum())

        import av, cv2, torch
        reader = vidinfer.read(path, dtype="u8", layout="nhwc", batch=1)
        ours = torch.from_dlpack(next(reader))[0].float()
        pyav = next(av.open(path).decode(video=0)).to_ndarray(format="rgb24")
        opencv = cv2.VideoCapture(path).read()[1][..., ::-1].copy()
        print(*((ours - torch.from_numpy(theirs)).abs().mean().item() < 6 for theirs in (pyav, opencv)))
    """
    assert finish(script(program, clips["a.mp4"], *order)) == "1 3 3\nTrue True\n"
