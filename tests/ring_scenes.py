"""Small grey photos of rings, crosses and bars in clutter, on which a cascade trains in a moment."""

import cv2
import numpy as np


def clutter(rng, height=120, width=160):
    noise = cv2.GaussianBlur(rng.normal(0, 1, (height, width)), (0, 0), 1.2)
    return np.clip(110 + 130 * noise, 0, 255).astype(np.uint8)


def scene(rng, shape="ring", aspect=1):
    """A photo with one object, and its box."""
    image = clutter(rng)
    height = int(rng.integers(28, 40) / aspect**0.5)
    width = round(height * aspect)
    x, y = int(rng.integers(8, 152 - width)), int(rng.integers(8, 112 - height))
    plate = np.full((48, 48), 30, np.uint8)
    if shape == "ring":
        cv2.circle(plate, (24, 24), 16, 240, 7)
    else:
        cv2.drawMarker(plate, (24, 24), 240, cv2.MARKER_CROSS, 36, 8)
    place = image[y : y + height, x : x + width]
    place[:] = 0.5 * place + 0.5 * cv2.resize(plate, (width, height), interpolation=cv2.INTER_AREA)
    return image, [[x, y, width, height]]


def scenes(count, seed=0, **kind):
    rng = np.random.default_rng(seed)
    return [scene(rng, **kind) for _ in range(count)]


def backgrounds(count, seed=100, **size):
    rng = np.random.default_rng(seed)
    return [clutter(rng, **size) for _ in range(count)]


def write_info(folder, labelled):
    """Writes the photos, and returns the path of their list."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for index, (image, (box,)) in enumerate(labelled):
        cv2.imwrite(str(folder / f"{index}.png"), image)
        lines.append(f"{index}.png 1 {' '.join(map(str, box))}\n")
    (folder / "objects.info").write_text("".join(lines))
    return folder / "objects.info"
