"""The models of export_models.py on both engines, against transformers' own pipelines. Usage: VIDEO:FRAME..."""

import json
import subprocess
import sys
from typing import Any

from transformers import pipeline

from common import FFMPEG, VIDINFER, WORK

# Pillow rounds to 8 bits between its passes. That alone moves some scores by 0.04, in PyTorch too.
SURE, SCORE_TOLERANCE, LEAST_OVERLAP = 0.9, 0.05, 0.95


def ours(picture: str, model: str, engine: str) -> dict[str, Any]:
    command = [VIDINFER, "infer", picture, "--model", str(WORK / model), "--engine", engine]
    line: dict[str, Any] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return line


def overlap(a: list[float], b: list[float]) -> float:
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


classify = pipeline("image-classification", "microsoft/resnet-50")
detect = pipeline("object-detection", "facebook/detr-resnet-50")
score_gaps, overlaps = [], []
for argument in sys.argv[1:]:
    # Both sides read one still picture, so that their decoders' differences play no part.
    video, frame = argument.rsplit(":", 1)
    picture = str(WORK / "parity.png")
    select = ["-vf", f"select=eq(n\\,{frame}),setsar=1", "-frames:v", "1", "-pix_fmt", "rgb24"]
    subprocess.run([FFMPEG, "-v", "error", "-y", "-i", video, *select, picture], check=True)
    best, objects = classify(picture)[0], detect(picture, threshold=SURE)
    for engine in ("openvino", "onnxruntime"):
        ours_best, found = ours(picture, "resnet-50", engine)["classes"][0], ours(picture, "detr-resnet-50", engine)
        if ours_best["label"] != best["label"]:
            raise SystemExit(f"{argument} on {engine}: {ours_best}, not {best}")
        score_gaps.append(abs(ours_best["score"] - best["score"]))
        for wanted in objects:
            # The pipeline truncates its boxes, and does not clip them.
            box = [min(max(x + 0.5, 0), found[("width", "height")[i % 2]]) for i, x in enumerate(wanted["box"].values())]
            alike = [(overlap(d["box"], box), d["score"]) for d in found["detections"] if d["label"] == wanted["label"]]
            nearest, score = max(alike, default=(0, 0))
            overlaps.append(nearest)
            score_gaps.append(abs(score - wanted["score"]))
    print(f"{argument}: {best['label']}; {len(objects)} objects")
print(f"scores within {max(score_gaps):.3f}; {len(overlaps)} boxes overlap by {min(overlaps):.3f} at least")
raise SystemExit(max(score_gaps) > SCORE_TOLERANCE or min(overlaps) < LEAST_OVERLAP)
