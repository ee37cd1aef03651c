"""Compares the tensor that vidinfer gives a model with the one that transformers or timm would give it.

Usage: preprocessing.py PICTURE [WORD...]

Each case is a config file, which both sides read. vidinfer runs a model that returns its input. The error is the mean
absolute difference, in 255ths of the range from black to white. WORDs choose the cases whose names have one of them.
It needs onnx, Pillow, torch, torchvision, transformers and timm.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import transformers
from numpy.typing import NDArray
from PIL import Image
from timm.data import create_transform, resolve_data_config

from common import VIDINFER

Settings = dict[str, Any]
Tensor = NDArray[np.float32]
Reference = Callable[[Image.Image], Tensor]

# Landscape, portrait, odd sides, and a picture that most processors enlarge.
SIZES = [(1280, 720), (540, 960), (1001, 563), (203, 151)]
MAX_ERROR = 0.5
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def sides(height: int, width: int) -> dict[str, int]:
    return {"height": height, "width": width}


# Each class is tried at its defaults, and with each of these settings. Most are in the style of the hub's configs.
CLASSES: dict[str, list[Settings]] = {
    "CLIP": [{"size": 336, "crop_size": 336}, {"do_center_crop": None}, {"use_square_size": True}, {"do_resize": False}],
    "ChineseCLIP": [{"size": sides(224, 224), "do_center_crop": False}],
    "Bit": [{"size": {"shortest_edge": 256}, **IMAGENET}],
    "ViT": [{"size": 384}, {"size": [96, 160], "resample": 3, "do_rescale": False}, {"do_pad": True, "pad_size": sides(240, 256)}],
    "Siglip": [{"size": sides(384, 384), "resample": 2}, {"size": 256}],
    "Blip": [{"size": 224}],
    "DINOv3ViT": [{"size": 256, "do_center_crop": True, "crop_size": 224}],
    "Pvt": [{"size": 256}],
    "Beit": [{"size": 256, "do_center_crop": True, "crop_size": 224, "resample": 2, "reduce_labels": True}],
    "DeiT": [{"size": 256, "crop_size": 224, **IMAGENET}, {"size": 439, "crop_size": 384}],
    "ConvNext": [{"size": 224, "crop_pct": 0.875, **IMAGENET}, {"size": {"shortest_edge": 288}, "crop_pct": 0.95}],
    "PoolFormer": [{"size": 224, "crop_pct": 0.95}, {"size": sides(224, 224)}, {"size": sides(224, 256)}, {"crop_pct": None}],
    "Levit": [{"size": 196, "crop_size": 196}, {"size": sides(256, 256)}],
    "MobileNetV1": [{"size": {"shortest_edge": 224}, "crop_size": sides(192, 192)}],
    "MobileNetV2": [{"size": {"shortest_edge": 545}, "crop_size": sides(513, 513)}],
    "MobileViT": [{"size": 288, "crop_size": 256, "resample": 2, "do_flip_channels": True}, {"do_normalize": True, "size": 225}],
    "EfficientNet": [
        {"size": sides(224, 224), "resample": 0, "image_mean": [0.485, 0.456, 0.406], "image_std": [0.4785, 0.4733, 0.4743]},
        {"do_center_crop": True, "rescale_offset": True, "rescale_factor": 1 / 127.5, "do_normalize": False, "include_top": False},
        {"do_normalize": False},
    ],
    "Segformer": [{"size": 640, "reduce_labels": True, "do_center_crop": True, "crop_size": 100}],
    "DPT": [
        {"size": sides(518, 518), "keep_aspect_ratio": True, "ensure_multiple_of": 14, "size_divisor": None, **IMAGENET},
        {"size": 400, "ensure_multiple_of": 32},
        {"do_resize": False, "do_rescale": False, "do_pad": True, "size_divisor": 14, "image_mean": 120, "image_std": 58},
    ],
    "GLPN": [{"size_divisor": 64}],
    "DepthPro": [{"size": sides(384, 384)}],
    "OwlViT": [{"size": [840, 840], "crop_size": 840, "rescale": True}],
    "Owlv2": [{"size": sides(1008, 1008)}, {"size": sides(320, 320)}],
    "Detr": [{"size": 800, "max_size": 1000, "format": "coco_detection"}, {"size": 400, "max_size": 600, "pad_size": sides(600, 600)}],
    "ConditionalDetr": [{"size": 600}],
    "DeformableDetr": [{"size": sides(640, 640)}],
    "GroundingDino": [],
    "Yolos": [{"size": {"shortest_edge": 512, "longest_edge": 864}}],
    "RfDetr": [{"size": sides(560, 560)}],
    "RTDetr": [{"size": {"max_height": 640, "max_width": 640}, "do_pad": True, "pad_size": sides(640, 640), "do_normalize": True}],
    "Sam": [{"do_pad": False}],
    "Sam2": [],
    "Sam3": [],
    "VideoMAE": [{"size": 224, **IMAGENET}],
    "Vivit": [{"size": {"shortest_edge": 224}, "do_normalize": False}],
}
VIDEO_CLASSES: dict[str, list[Settings]] = {"VideoMAE": [], "VJEPA2": [{"crop_size": sides(384, 384)}]}
TIMM: list[Settings] = [
    {},
    {"input_size": [3, 224, 224], "crop_pct": 0.95, "test_input_size": [3, 288, 288], "test_crop_pct": 1.0},
    {"input_size": [3, 256, 192], "interpolation": "bilinear", "crop_pct": 0.9},
    {"input_size": [3, 224, 224], "crop_pct": 1.15},
    {"input_size": [3, 384, 384], "crop_mode": "squash", "crop_pct": 1.0, "mean": [0.5] * 3, "std": [0.5] * 3},
    {"input_size": [3, 299, 299], "crop_mode": "squash", "crop_pct": 0.95},
    {"input_size": [3, 224, 224], "crop_mode": "border", "crop_pct": 1.0},
    {"input_size": [3, 256, 256], "crop_mode": "border", "crop_pct": 0.9},
]


def cases(folder: Path) -> Iterator[tuple[str, Reference]]:
    """Puts each case's config in the folder in turn, and yields its name and the library's preprocessing."""
    for kind, file, classes in [("Image", "preprocessor_config.json", CLASSES), ("Video", "video_preprocessor_config.json", VIDEO_CLASSES)]:
        for stem, variants in classes.items():
            name = f"{stem}{kind}Processor"
            for settings in [{}, *variants]:
                (folder / file).write_text(json.dumps({f"{kind.lower()}_processor_type": name, **settings}))
                yield f"{name} {json.dumps(settings)}", transformers_reference(name, folder)
        (folder / file).unlink()
    for settings in TIMM:
        (folder / "config.json").write_text(json.dumps({"architecture": "resnet50", "pretrained_cfg": settings}))
        yield f"timm {json.dumps(settings)}", timm_reference(settings)


def transformers_reference(name: str, folder: Path) -> Reference:
    def preprocess(picture: Image.Image) -> Tensor:
        processor = getattr(transformers, name).from_pretrained(folder)
        made = processor([picture], return_tensors="pt")
        pixels = made.get("pixel_values", made.get("pixel_values_videos"))
        return np.asarray(pixels.reshape(pixels.shape[-3:]), np.float32)

    return preprocess


def timm_reference(settings: Settings) -> Reference:
    transform = create_transform(**resolve_data_config(pretrained_cfg={"architecture": "resnet50", **settings}))
    return lambda picture: np.asarray(transform(picture), np.float32)


def save_identity(path: Path) -> None:
    ports = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 3, "h", "w"]) for name in ("given", "same")]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["given"], ["same"])], "identity", ports[:1], ports[1:])
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=7), path)


def error_of(path: Path, folder: Path, reference: Reference) -> float:
    """Returns infinity if the shapes differ."""
    output = path.with_suffix(".npy")
    output.unlink(missing_ok=True)
    options = ["--model", str(folder), "--head", "raw", "--engine", "onnxruntime", "-o", str(output)]
    finished = subprocess.run([VIDINFER, "infer", str(path), *options], capture_output=True, text=True)
    if finished.returncode != 0:
        sys.exit(finished.stderr)
    ours, theirs = np.load(output)[0], reference(Image.open(path))
    if ours.shape != theirs.shape:
        return float("inf")
    black, white = (reference(Image.new("RGB", (256, 256), color)) for color in ("black", "white"))
    ranges = (white - black).max(axis=(1, 2), keepdims=True)
    return float(255 * (abs(ours - theirs) / ranges).mean())


def main(picture: str, *words: str) -> None:
    worst = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / "model"
        folder.mkdir()
        save_identity(folder / "model.onnx")
        paths = [Path(temporary) / f"{width}x{height}.png" for width, height in SIZES]
        for path, size in zip(paths, SIZES, strict=True):
            Image.open(picture).convert("RGB").resize(size).save(path)
        print(*(f"{path.stem:>8}" for path in paths))
        for name, reference in cases(folder):
            if words and not any(word in name for word in words):
                continue
            errors = [error_of(path, folder, reference) for path in paths]
            print(*(f"{error:8.2f}" for error in errors), name, flush=True)
            worst.append((max(errors), name))
    error, name = max(worst)
    print(f"{len(worst)} configs; the worst is {error:.2f} levels off: {name}")
    sys.exit(error > MAX_ERROR)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
