import ctypes
import gc
import subprocess
import sys
import time

import numpy
import pytest
import torch

import vidinfer

SMALL = {"width": 48, "height": 32}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA GPU")
DEVICES = ["cpu", "go", pytest.param("cuda", marks=needs_cuda), pytest.param("auto", marks=needs_cuda)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "want"), [("u8", torch.uint8), ("f16", torch.float16), ("bf16", torch.bfloat16), ("f32", torch.float32)])
def test_pytorch_holds_our_pointer(clips, device, dtype, want):
    batch = vidinfer.read_clip(clips["a.mp4"], length=4, dtype=dtype, device=device, **SMALL)
    exact = torch.from_dlpack(vidinfer.read_clip(clips["a.mp4"], length=4, device="go", **SMALL))
    for tensor in (torch.from_dlpack(batch), torch.from_dlpack(batch.__dlpack__())):
        assert (tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.is_cuda) == (batch.address, want, batch.shape, device == "cuda")
        torch.testing.assert_close(tensor.cpu().float() / (255 if dtype == "u8" else 1), exact, atol=0.005, rtol=0)


def test_numpy_holds_our_pointer(clips):
    batch = next(vidinfer.read(clips["a.mp4"], **SMALL))
    array = numpy.from_dlpack(batch)
    assert numpy.asarray(batch).ctypes.data == batch.address
    assert (array.ctypes.data, array.flags.writeable, array.flags.c_contiguous) == (batch.address, True, True)
    with pytest.raises(ValueError, match="float32, and cannot be float64 without a copy"):
        numpy.asarray(batch, numpy.float64, copy=False)


@pytest.mark.parametrize("device", DEVICES)
def test_a_copy_is_the_consumers_own(clips, device):
    # The second of two clips may be a slice of a larger tensor.
    wanted = [{"source": clips["a.mp4"], "start": start} for start in (0, 1)]
    batch = vidinfer.read_clips(wanted, length=3, dtype="bf16", device=device, **SMALL)[1]
    lent = torch.from_dlpack(batch, copy=False).add_(1)
    want, copied = lent.clone(), torch.from_dlpack(batch, copy=True)
    assert lent.data_ptr() == batch.address != copied.data_ptr()
    lent.zero_()
    del batch, lent
    vidinfer.read_clips(wanted, length=3, dtype="bf16", device=device, **SMALL)
    assert (copied.device, copied.dtype) == (want.device, want.dtype)
    assert torch.equal(copied, want)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_a_consumer_may_ask_for_the_host(clips, device):
    batch = vidinfer.read_clip(clips["a.mp4"], length=3, device=device, **SMALL)
    for copy in (None, True):
        array = numpy.from_dlpack(batch, device="cpu", copy=copy)
        assert (array.ctypes.data == batch.address) == (device == "cpu" and not copy)
        numpy.testing.assert_array_equal(array, torch.from_dlpack(batch).cpu())
    with pytest.raises(BufferError, match="can move only to the host"):
        batch.__dlpack__(dl_device=(2, 7))
    if device == "cuda":
        with pytest.raises(BufferError, match="without a copy"):
            numpy.from_dlpack(batch, device="cpu", copy=False)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_jax_holds_our_pointer(clips, device):
    # In a process of its own, since it takes most of a GPU and forbids forking.
    program = f"""
import jax, vidinfer
batch = vidinfer.read_clip({clips["a.mp4"]!r}, length=2, device={device!r})
array = jax.numpy.from_dlpack(batch)
assert array.unsafe_buffer_pointer() == batch.address and 0.1 < array.mean() < 0.9"""
    subprocess.run([sys.executable, "-c", program], check=True)


@needs_cuda
def test_cupy_holds_our_pointer(clips):
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
    batch = vidinfer.read_clip(clips["a.mp4"], length=2, device="cuda")
    with cupy.cuda.Stream(non_blocking=True):
        array = cupy.from_dlpack(batch)
        assert array.data.ptr == batch.address
        numpy.testing.assert_array_equal(array.get(), torch.from_dlpack(batch).cpu())


@pytest.mark.parametrize("device", DEVICES)
def test_what_is_kept_is_never_overwritten(clips, device):
    kept = []
    for batch in vidinfer.read(clips["long.mp4"], batch=2, limit=600, device=device, **SMALL):
        view = torch.from_dlpack(batch)[1]
        kept.append((view, view.clone()))
    del batch
    gc.collect()
    for _ in vidinfer.read(clips["a.mp4"], batch=2, device=device, **SMALL):
        pass
    assert len({view.data_ptr() for view, _ in kept}) == 300
    assert all(torch.equal(view, copy) for view, copy in kept)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("take", [len, torch.from_dlpack, vidinfer.Batch.__dlpack__, lambda batch: batch.__dlpack__(max_version=(1, 0))])
def test_what_is_let_go_is_used_again(clips, device, take):
    addresses = set()
    # The size is this test's own, so that no earlier buffers are in the pool.
    for batch in vidinfer.read(clips["long.mp4"], batch=2, limit=400, device=device, width=50, height=26):
        take(batch)
        addresses.add(batch.address)
    assert len(addresses) < 50


@needs_cuda
@pytest.mark.parametrize(("device", "on_own_stream"), [("cuda", False), ("cuda", True), ("auto", False)])
def test_memory_waits_for_the_consumers_queued_work(clips, device, on_own_stream):
    options = {"batch": 2, "limit": 200, "device": device, **SMALL}
    want = torch.cat([torch.from_dlpack(batch) for batch in vidinfer.read(clips["long.mp4"], **options)]).cuda()
    got = torch.empty_like(want)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream() if on_own_stream else None):
        for index, batch in enumerate(vidinfer.read(clips["long.mp4"], **options)):
            torch.cuda._sleep(10_000_000)
            got[2 * index : 2 * index + 2].copy_(torch.from_dlpack(batch), non_blocking=True)
    torch.cuda.synchronize()
    assert torch.equal(got, want)


@needs_cuda
def test_waiting_for_every_stream_spins_no_core(clips):
    batch = vidinfer.read_clip(clips["a.mp4"], length=1, device="cuda", **SMALL)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.from_dlpack(batch)
        torch.cuda._sleep(3_000_000_000)
    before = time.process_time()
    del batch
    time.sleep(1)
    used = time.process_time() - before
    torch.cuda.synchronize()
    assert used < 0.5


@pytest.mark.parametrize(("copy", "want_flags"), [(None, 0), (True, 2)])
def test_the_versioned_capsule_follows_the_standard(clips, copy, want_flags):
    batch = vidinfer.read_clip(clips["a.mp4"], length=1)
    capsule, pointer = batch.__dlpack__(max_version=(1, 3), copy=copy), ctypes.pythonapi.PyCapsule_GetPointer
    pointer.restype, pointer.argtypes = ctypes.POINTER(ctypes.c_uint64), [ctypes.py_object, ctypes.c_char_p]
    version, _, _, flags, data = pointer(capsule, b"dltensor_versioned")[:5]
    assert (version, flags, data == batch.address) == (1, want_flags, not copy)
