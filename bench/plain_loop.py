"""The peer of infer_cpu.py: YOLOX on a video by OpenCV and ONNX Runtime, as its users write it. Usage: VIDEO MODEL"""

import json
import sys

import cv2
import numpy as np
import onnxruntime

THRESHOLD, IOU = 0.3, 0.45

capture, session = cv2.VideoCapture(sys.argv[1]), onnxruntime.InferenceSession(sys.argv[2])
name, (_, _, height, width) = session.get_inputs()[0].name, session.get_inputs()[0].shape
grid = np.array([(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)], np.float32)
while (frame := capture.read()[1]) is not None:
    ratio = min(width / frame.shape[1], height / frame.shape[0])
    small = cv2.resize(frame, (int(frame.shape[1] * ratio), int(frame.shape[0] * ratio)))
    padded = np.full((height, width, 3), 114, np.uint8)
    padded[: small.shape[0], : small.shape[1]] = small
    rows = session.run(None, {name: np.ascontiguousarray(padded.transpose(2, 0, 1)[None], np.float32)})[0][0]

    likely = rows[:, 4] > THRESHOLD
    rows, cells = rows[likely], grid[likely]
    classes, scores = rows[:, 5:].argmax(1), rows[:, 4] * rows[:, 5:].max(1)
    sides = np.exp(rows[:, 2:4]) * cells[:, 2:] / ratio
    boxes = np.hstack([(rows[:, :2] + cells[:, :2]) * cells[:, 2:] / ratio - sides / 2, sides]).tolist()
    kept = cv2.dnn.NMSBoxesBatched(boxes, scores.tolist(), classes.tolist(), THRESHOLD, IOU)
    print(json.dumps([{"class": int(classes[i]), "score": float(scores[i]), "box": boxes[i]} for i in kept]))
