"""Runs YOLOX on a video with OpenCV and ONNX Runtime, as YOLOX's users do. It is the peer that infer_cpu.py times.

Usage: plain_loop.py VIDEO MODEL
"""

import json
import sys

import cv2
import numpy as np
import onnxruntime

THRESHOLD = 0.3
IOU = 0.45

capture = cv2.VideoCapture(sys.argv[1])
session = onnxruntime.InferenceSession(sys.argv[2])
name = session.get_inputs()[0].name
_, _, height, width = session.get_inputs()[0].shape
# The column, row and stride of each anchor.
grid = np.array([(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)], np.float32)
while (frame := capture.read()[1]) is not None:
    ratio = min(width / frame.shape[1], height / frame.shape[0])
    small = cv2.resize(frame, (int(frame.shape[1] * ratio), int(frame.shape[0] * ratio)))
    padded = np.full((height, width, 3), 114, np.uint8)
    padded[: small.shape[0], : small.shape[1]] = small
    rows = session.run(None, {name: np.ascontiguousarray(padded.transpose(2, 0, 1)[None], np.float32)})[0][0]

    likely = rows[:, 4] > THRESHOLD
    rows, cells = rows[likely], grid[likely]
    classes = rows[:, 5:].argmax(1)
    scores = rows[:, 4] * rows[:, 5:].max(1)
    sides = np.exp(rows[:, 2:4]) * cells[:, 2:] / ratio
    boxes = np.hstack([(rows[:, :2] + cells[:, :2]) * cells[:, 2:] / ratio - sides / 2, sides]).tolist()
    kept = cv2.dnn.NMSBoxesBatched(boxes, scores.tolist(), classes.tolist(), THRESHOLD, IOU)
    print(json.dumps([{"class": int(classes[i]), "score": float(scores[i]), "box": boxes[i]} for i in kept]))
