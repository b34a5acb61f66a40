"""Small neural detectors, to measure against. They need `pip install onnxruntime ncnn`.

Each is split into preparing its input, the bare forward pass, and reading boxes from its output.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import cv2
import numpy as np

from cv_premap import Detections

_NMS_IOU = 0.45


class Network:
    threshold = 0.5  # for everyday use
    least_score = 0.02  # for curves

    def __init__(self, weights: Path) -> None:
        self.weights = weights

    def detect(self, image: np.ndarray, min_score: float | None = None) -> Detections:
        if image.ndim == 2:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        least = self.threshold if min_score is None else max(min_score, self.least_score)
        return self.decode(self.forward(self.prepare(image)), image.shape[1::-1], least)

    def bare_pass(self, image: np.ndarray) -> Callable[[], object]:
        return partial(self.forward, self.prepare(image))

    @cached_property
    def session(self):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        return onnxruntime.InferenceSession(self.weights, options, ["CPUExecutionProvider"])

    def prepare(self, image: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def forward(self, planes: np.ndarray):
        return self.session.run(None, {self.session.get_inputs()[0].name: planes})

    def decode(self, output, size: tuple[int, int], least: float) -> Detections:
        raise NotImplementedError


class YuNet(Network):
    threshold = 0.6
    strides = 8, 16, 32

    def __init__(self, weights: Path, scale: float = 1.0) -> None:
        super().__init__(weights)
        self.scale = scale

    def _padded(self, size: tuple[int, int]) -> list[int]:
        return [-(-round(side * self.scale) // 32) * 32 for side in size]

    def prepare(self, image):
        width, height = self._padded(image.shape[1::-1])
        if self.scale != 1:
            image = cv2.resize(image, None, fx=self.scale, fy=self.scale, interpolation=cv2.INTER_AREA)
        planes = np.zeros((1, 3, height, width), np.float32)
        planes[0, :, : image.shape[0], : image.shape[1]] = cv2.split(image)
        return planes

    def decode(self, output, size, least):
        parts = []
        for level, stride in enumerate(self.strides):
            face, anything, box, points = (each[0] for each in output[level :: len(self.strides)])
            scores = np.sqrt(face.clip(0, 1) * anything.clip(0, 1))[:, 0]
            (kept,) = (scores >= least).nonzero()
            cells = np.column_stack(np.divmod(kept, self._padded(size)[0] // stride)[::-1])
            step = stride / self.scale
            boxes = _about((cells + box[kept, :2]) * step, np.exp(box[kept, 2:]) * step)
            parts.append((boxes, scores[kept], (cells[:, None] + points[kept].reshape(-1, 5, 2)) * step))
        boxes, scores, points = map(np.concatenate, zip(*parts, strict=True))
        return _suppressed(Detections(boxes, scores, points=points))


class FaceDetectorYN(Network):
    """YuNet as an OpenCV user runs it."""

    threshold = YuNet.threshold
    bare_pass = None

    @cached_property
    def detector(self) -> cv2.FaceDetectorYN:
        return cv2.FaceDetectorYN.create(str(self.weights), "", (320, 320), nms_threshold=_NMS_IOU)

    def prepare(self, image):
        return image

    def forward(self, planes):
        return planes

    def decode(self, output, size, least):
        self.detector.setInputSize(size)
        self.detector.setScoreThreshold(least)
        rows = self.detector.detect(output)[1]
        rows = np.empty((0, 15)) if rows is None else rows
        return Detections(rows[:, :4], rows[:, 14], points=rows[:, 4:14].reshape(-1, 5, 2))


class FastestDet(Network):
    threshold = 0.65
    least_score = 0.1
    side, cells = 352, 22

    def __init__(self, weights: Path, coco_class: int) -> None:
        super().__init__(weights)
        self.coco_class = coco_class

    def prepare(self, image):
        return cv2.dnn.blobFromImage(image, 1 / 255, (self.side, self.side))

    def decode(self, output, size, least):
        planes = output[0].reshape(-1, self.cells**2)
        scores = planes[0] ** 0.6 * planes[5 + self.coco_class] ** 0.4
        (kept,) = (scores >= least).nonzero()
        cells = np.column_stack(np.divmod(kept, self.cells)[::-1])
        centres = (cells + np.tanh(planes[1:3, kept].T)) / self.cells
        sizes = 1 / (1 + np.exp(-planes[3:5, kept].T))
        return _suppressed(Detections(_about(centres * size, sizes * size), scores[kept]))


class YoloFastest(Network):
    """Its last layer reads and suppresses the boxes, so its bare pass includes that."""

    threshold = 0.65
    side = 320

    @cached_property
    def session(self):
        import ncnn

        network = ncnn.Net()
        network.opt.num_threads = 1
        layers = self.weights.with_suffix(".param").read_text()
        network.load_param_mem(layers.replace(f" 2={self.threshold:e} ", f" 2={self.least_score:e} "))
        network.load_model(str(self.weights))
        return network

    def prepare(self, image):
        return cv2.dnn.blobFromImage(image, 1 / 255, (self.side, self.side), swapRB=True)[0]

    def forward(self, planes):
        import ncnn

        with self.session.create_extractor() as extractor:
            extractor.input("data", ncnn.Mat(planes))
            rows = extractor.extract("output")[1]
            return np.empty((0, 6)) if rows.empty() else np.array(rows).reshape(-1, 6)

    def decode(self, output, size, least):
        rows = output[output[:, 1] >= least]
        return Detections(np.hstack([rows[:, 2:4] * size, (rows[:, 4:] - rows[:, 2:4]) * size]), rows[:, 1])


def _about(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.hstack([centres - sizes / 2, sizes])


def _suppressed(found: Detections) -> Detections:
    return found[np.array(cv2.dnn.NMSBoxes(found.boxes, found.scores, 0, _NMS_IOU), int)]
