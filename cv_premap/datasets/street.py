"""Made-up street scenes with walking figures among look-alikes, so that the demo needs no data."""

from __future__ import annotations

import cv2
import numpy as np

from cv_premap.arrays import Array, Image, Ints

_WIDTH, _HEIGHT = 400, 240


def make_scene(rng: np.random.Generator) -> tuple[Image, Ints]:
    """A BGR picture, and the boxes of the one to three figures in it."""
    waves = sum(cv2.resize(rng.normal(size=(n, 2 * n, 3)), (_WIDTH, _HEIGHT)) for n in (2, 6, 20))
    image = np.clip(rng.uniform(110, 190) + 16 * waves, 0, 255).astype(np.uint8)
    for _ in range(14):
        _draw_clutter(image, rng)
    boxes = []
    for lane in rng.permutation(4)[: rng.integers(1, 4)]:
        height = rng.uniform(70, 170)
        left = (lane + rng.uniform(0.35, 0.65)) * _WIDTH / 4 - 0.2 * height
        box = np.array([left, rng.uniform(4, _HEIGHT - height - 4), 0.4 * height, height])
        _draw_figure(image, box, rng)
        boxes.append(box)
    noisy = cv2.GaussianBlur(image, (3, 3), 0) + rng.normal(0, 5, image.shape)
    return np.clip(noisy, 0, 255).astype(np.uint8), np.rint(boxes).astype(np.int32)


def _draw_figure(image: Image, box: Array, rng: np.random.Generator) -> None:
    def limb(points: list[tuple[float, float]], thickness: float, colour: list[float]) -> None:
        corners = np.rint(box[:2] + box[2:] * np.array(points)).astype(np.int32)
        cv2.polylines(image, [corners], False, colour, max(1, round(thickness * box[3])), cv2.LINE_AA)

    shirt, trousers = _colour(rng), _colour(rng, 130)
    for side in (-1, 1):
        stride, swing = side * rng.uniform(0.08, 0.38), side * rng.uniform(0.25, 0.45)
        limb([(0.5 + side * 0.07, 0.52), (0.5 + 0.7 * stride, 0.74), (0.5 + stride, 0.96)], 0.07, trousers)
        limb([(0.5 + side * 0.17, 0.22), (0.5 + swing, rng.uniform(0.4, 0.52))], 0.05, shirt)
    limb([(0.5, 0.25), (0.5, 0.46)], 0.17, shirt)
    limb([(0.5, 0.07), (0.5, 0.08)], 0.13, (rng.uniform(0.4, 1) * np.array([150, 185, 235])).tolist())


def _draw_clutter(image: Image, rng: np.random.Generator) -> None:
    """Posts, trees, windows and trestles, which share parts with a figure."""
    x, y, size = int(rng.integers(_WIDTH)), int(rng.integers(_HEIGHT)), int(rng.integers(15, 70))
    kind, thickness = rng.integers(4), size // 8 + 1
    if kind == 0:
        cv2.rectangle(image, (x, y), (x + int(rng.integers(8, 60)), y + size), _colour(rng), -1)
    elif kind == 1:
        legs = np.array([(x - size // 3, y + size), (x, y), (x + size // 3, y + size)], np.int32)
        cv2.polylines(image, [legs], False, _colour(rng, 130), thickness, cv2.LINE_AA)
    else:
        cv2.line(image, (x, y), (x, y + 2 * size), _colour(rng, 130), thickness, cv2.LINE_AA)
        cv2.circle(image, (x, y), size // (2 if kind == 2 else 6), _colour(rng), -1, cv2.LINE_AA)


def _colour(rng: np.random.Generator, brightest: int = 255) -> list[float]:
    return [float(value) for value in rng.uniform(0, brightest, 3)]
