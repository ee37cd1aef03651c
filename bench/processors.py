"""Compares what vidinfer's processor= gives with what the video processors of transformers give.

Usage: processors.py VIDEO...

Each case is a config, which both sides read. The library gets each video's frames from vidinfer at their full size, and
its length and rate from torchcodec, as it would itself. The chosen frames and the shapes must be equal. The error is the
mean absolute difference, in 255ths of the range from black to white. It needs torchcodec, torchvision and transformers.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from torchcodec.decoders import VideoDecoder
from transformers.video_utils import VideoMetadata

import vidinfer

MAX_ERROR = 0.8
# A processor that takes every frame is given only these.
FEW_FRAMES = [0, 1, 2, 4, 6]

ON = {"do_sample_frames": True}
QWEN_3_VL = {"size": {"shortest_edge": 4096, "longest_edge": 25_165_824}}
SMOL = {"size": {"longest_edge": 2048}, "max_image_size": {"longest_edge": 512}, "resample": 3}
CASES: list[tuple[str, dict[str, Any]]] = [
    ("Qwen2VL", {}),
    ("Qwen2VL", {"min_pixels": 3136, "max_pixels": 12_845_056}),
    ("Qwen2VL", {**ON, "fps": 1, "max_pixels": 50_000, "min_pixels": 3136}),
    ("Qwen2VL", {**ON, "num_frames": 7, "cap_pixels_per_frame": True, "max_video_tokens": 900}),
    ("Qwen2VL", {"patch_size": 16, "merge_size": 1, "temporal_patch_size": 3}),
    ("Qwen3VL", {}),
    ("Qwen3VL", {**QWEN_3_VL, "max_frames": 11}),
    ("Qwen3VL", {**QWEN_3_VL, "fps": None, "num_frames": 6, "cap_pixels_per_frame": True, "max_video_tokens": 100}),
    ("SmolVLM", {**SMOL, **ON, "video_sampling": {"fps": 1, "max_frames": 6, "video_size": {"longest_edge": 512}}}),
    ("InternVL", {**ON, "num_frames": 6}),
    ("InternVL", {**ON, "num_frames": 6, "initial_shift": False}),
    ("VideoMAE", {**ON, "num_frames": 8}),
    ("VJEPA2", {**ON, "fps": 0.5}),
    *((name, {}) for name in ("LlavaNextVideo", "VideoLlava", "LlavaOnevision", "InstructBlipVideo")),
    *((name, {}) for name in ("Timesformer", "Vivit", "Sam2Video")),
]


def error_of(path: str, folder: Path) -> float:
    """Returns infinity if the frames or the shapes differ."""
    processor = transformers.AutoVideoProcessor.from_pretrained(folder)
    if processor.do_sample_frames:
        facts = VideoDecoder(path).metadata
        metadata = VideoMetadata(facts.num_frames, fps=facts.average_fps, duration=facts.duration_seconds)
        frames = processor.sample_frames(metadata, num_frames=processor.num_frames, fps=processor.fps).tolist()
        batch = vidinfer.read_clip(path, processor=folder)
    else:
        frames = FEW_FRAMES
        batch = vidinfer.read_clip(path, processor=folder, frames=frames)
    whole = np.from_dlpack(vidinfer.read_clip(path, frames=frames, dtype="u8", layout="nhwc"))

    def pixels_of(video: Any) -> Any:  # noqa: ANN401
        made = processor(videos=[video], do_sample_frames=False, return_tensors="pt")
        pixels = made.get("pixel_values_videos", made.get("pixel_values")).numpy()
        return pixels if batch.grid else pixels[0]

    ours, theirs = np.from_dlpack(batch), pixels_of(whole)
    if batch.frames != frames or ours.shape != theirs.shape:
        return float("inf")
    black, white = (pixels_of(np.full((4, 64, 64, 3), level, np.uint8)).mean() for level in (0, 255))
    return float(255 * abs(ours - theirs).mean() / (white - black))


def main(*paths: str) -> None:
    worst = 0.0
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, settings in CASES:
            config = {"video_processor_type": f"{name}VideoProcessor", **settings}
            (folder / "video_preprocessor_config.json").write_text(json.dumps(config))
            errors = [error_of(path, folder) for path in paths]
            print(*(f"{error:6.2f}" for error in errors), name, settings, flush=True)
            worst = max(worst, *errors)
    print(f"{len(CASES)} configs; the worst is {worst:.2f} levels off")
    sys.exit(worst > MAX_ERROR)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
