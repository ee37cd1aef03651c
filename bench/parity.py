"""Compares the models of export_models.py, on both engines, with their own pipelines in transformers.

Usage: parity.py VIDEO:FRAME...
"""

import json
import subprocess
import sys
from typing import Any

from transformers import pipeline

from common import FFMPEG, VIDINFER, WORK

# Only the objects to which the pipeline gives at least this score are compared.
MIN_SCORE = 0.9
# Pillow rounds to 8 bits between its passes. That rounding alone moves some scores by 0.04, in PyTorch too.
SCORE_TOLERANCE = 0.05
MIN_IOU = 0.95


def ours(picture: str, model: str, engine: str) -> dict[str, Any]:
    command = [VIDINFER, "infer", picture, "--model", str(WORK / model), "--engine", engine]
    line: dict[str, Any] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return line


def iou(a: list[float], b: list[float]) -> float:
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


classify = pipeline("image-classification", "microsoft/resnet-50")
detect = pipeline("object-detection", "facebook/detr-resnet-50")
score_gaps = []
overlaps = []
for argument in sys.argv[1:]:
    # Both sides read one still picture, so that their decoders' differences play no part.
    video, frame = argument.rsplit(":", 1)
    picture = str(WORK / "parity.png")
    select = ["-vf", f"select=eq(n\\,{frame}),setsar=1", "-frames:v", "1", "-pix_fmt", "rgb24"]
    subprocess.run([FFMPEG, "-v", "error", "-y", "-i", video, *select, picture], check=True)
    best = classify(picture)[0]
    objects = detect(picture, threshold=MIN_SCORE)
    for engine in ("openvino", "onnxruntime"):
        ours_best = ours(picture, "resnet-50", engine)["classes"][0]
        found = ours(picture, "detr-resnet-50", engine)
        if ours_best["label"] != best["label"]:
            raise SystemExit(f"{argument} on {engine}: {ours_best}, not {best}")
        score_gaps.append(abs(ours_best["score"] - best["score"]))
        for wanted in objects:
            # The pipeline truncates its boxes, and does not clip them.
            limits = [found["width"], found["height"]] * 2
            box = [min(max(x + 0.5, 0), limit) for x, limit in zip(wanted["box"].values(), limits, strict=True)]
            candidates = [(iou(d["box"], box), d["score"]) for d in found["detections"] if d["label"] == wanted["label"]]
            best_iou, score = max(candidates, default=(0, 0))
            overlaps.append(best_iou)
            score_gaps.append(abs(score - wanted["score"]))
    print(f"{argument}: {best['label']}; {len(objects)} objects")
print(f"scores within {max(score_gaps):.3f}; {len(overlaps)} boxes overlap by {min(overlaps):.3f} at least")
raise SystemExit(max(score_gaps) > SCORE_TOLERANCE or min(overlaps) < MIN_IOU)
