"""Made-up street scenes with people, cars and signs among look-alikes, so that the demo needs no data."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import ArrayLike

from cv_premap.arrays import Array, Image, Ints

_WIDTH, _HEIGHT = 400, 240
_LANES = 4  # side by side, each with room for one object


def make_scene(rng: np.random.Generator) -> tuple[Image, Ints]:
    """A BGR picture, and the boxes of the one to three people in it."""
    image = _background(rng)
    boxes = []
    for lane in rng.permutation(_LANES)[: rng.integers(1, _LANES)]:
        boxes.append(_place(lane, rng.uniform(70, 170), 0.4, rng))
        _draw_figure(image, boxes[-1], rng)
    return _photographed(image, rng), np.rint(boxes).astype(np.int32)


def make_traffic_scene(rng: np.random.Generator) -> tuple[Image, Ints, list[str]]:
    """A BGR picture with two to four objects, and their boxes and classes."""
    # Each class has its painter, its least and greatest height, and its width over its height.
    kinds = {
        "person": (_draw_figure, (70, 150), 0.4),
        "car": (_draw_car, (30, 44), 1.9),
        "sign": (_draw_sign, (34, 60), 1.1),
    }
    image = _background(rng)
    boxes, names = [], []
    for lane in rng.permutation(_LANES)[: rng.integers(2, _LANES + 1)]:
        names.append(list(kinds)[rng.integers(len(kinds))])
        paint, heights, aspect = kinds[names[-1]]
        boxes.append(_place(lane, rng.uniform(*heights), aspect, rng))
        paint(image, boxes[-1], rng)
    return _photographed(image, rng), np.rint(boxes).astype(np.int32), names


def _background(rng: np.random.Generator) -> Image:
    waves = sum(cv2.resize(rng.normal(size=(n, 2 * n, 3)), (_WIDTH, _HEIGHT)) for n in (2, 6, 20))
    image: Image = np.clip(rng.uniform(110, 190) + 16 * waves, 0, 255).astype(np.uint8)
    for _ in range(14):
        _draw_clutter(image, rng)
    return image


def _place(lane: int, height: float, aspect: float, rng: np.random.Generator) -> Array:
    left = (lane + rng.uniform(0.35, 0.65)) * _WIDTH / _LANES - aspect / 2 * height
    return np.array([left, rng.uniform(4, _HEIGHT - height - 4), aspect * height, height])


def _photographed(image: Image, rng: np.random.Generator) -> Image:
    noisy = cv2.GaussianBlur(image, (3, 3), 0) + rng.normal(0, 5, image.shape)
    return np.clip(noisy, 0, 255).astype(np.uint8)


def _within(box: Array, points: ArrayLike) -> Ints:
    """The pixels at these shares of the box's width and height."""
    return np.asarray(np.rint(box[:2] + box[2:] * np.array(points)), np.int32)


def _draw_car(image: Image, box: Array, rng: np.random.Generator) -> None:
    back, front = rng.uniform(0.08, 0.3), rng.uniform(0.7, 0.92)
    cabin = [(back, 0.42), (back + 0.1, 0), (front - 0.1, 0), (front, 0.42)]
    window = [(back + 0.07, 0.38), (back + 0.13, 0.1), (front - 0.13, 0.1), (front - 0.07, 0.38)]
    body = [(0, 0.82), (0.02, 0.46), *cabin, (0.98, 0.46), (1, 0.82)]
    cv2.fillPoly(image, [_within(box, body)], _colour(rng, 200), cv2.LINE_AA)
    cv2.fillPoly(image, [_within(box, window)], (235, 220, 200), cv2.LINE_AA)
    for centre in _within(box, [(0.22, 0.8), (0.78, 0.8)]).tolist():
        cv2.circle(image, centre, round(0.2 * box[3]), _colour(rng, 40), -1, cv2.LINE_AA)
        cv2.circle(image, centre, round(0.07 * box[3]), (190, 190, 190), -1, cv2.LINE_AA)


def _draw_sign(image: Image, box: Array, rng: np.random.Generator) -> None:
    red, white = (30, 30, rng.uniform(150, 240)), (rng.uniform(200, 250),) * 3
    cv2.polylines(image, [_within(box, [(0.5, 1), (0.5, 1.8)])], False, _colour(rng, 110), 3)
    cv2.fillPoly(image, [_within(box, [(0, 1), (0.5, 0), (1, 1)])], red, cv2.LINE_AA)
    cv2.fillPoly(image, [_within(box, [(0.2, 0.87), (0.5, 0.27), (0.8, 0.87)])], white, cv2.LINE_AA)
    symbol = rng.uniform((0.4, 0.52), (0.6, 0.8), (3, 2))
    cv2.polylines(image, [_within(box, symbol)], False, (20, 20, 20), 2, cv2.LINE_AA)


def _draw_figure(image: Image, box: Array, rng: np.random.Generator) -> None:
    def limb(points: list[tuple[float, float]], thickness: float, colour: list[float]) -> None:
        corners = _within(box, points)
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
