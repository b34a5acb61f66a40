"""The pre-mapped method in plain NumPy and floating point, from the paper's equations."""

import cv2
import numpy as np

from cv_premap.families.premapped.model import NEVER, NO_WEAKS, WEAK, PremappedCascade, View


def texture(seed, height, width):
    """A colour picture with detail at several sizes."""
    rng = np.random.default_rng(seed)
    waves = [
        cv2.resize(rng.normal(size=(height // s + 2, width // s + 2, 3)), (width, height)) for s in (2, 5, 14)
    ]
    mixed = sum(waves)
    return np.clip(128 + 30 * mixed.mean(axis=2, keepdims=True) + 12 * mixed, 0, 255).astype(np.uint8)


def cell_channels(planes):
    """(rows, columns, 16) from (1 or 3, 4 * rows + 4, 4 * columns + 4) pixels."""
    planes = planes.astype(float)
    if len(planes) == 1:
        planes = np.concatenate([planes, np.full((2, *planes.shape[1:]), 128.0)])
    across = planes[:, :, :-2] + 2 * planes[:, :, 1:-1] + planes[:, :, 2:]
    smooth = (across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]) / 16
    centre = smooth[:, 1:-1, 1:-1]
    left, right, above, below = (
        smooth[:, 1:-1, :-2],
        smooth[:, 1:-1, 2:],
        smooth[:, :-2, 1:-1],
        smooth[:, 2:, 1:-1],
    )
    dx, dy = right - left, below - above
    strength = np.abs(dx) + np.abs(dy)
    strongest = strength.argmax(axis=0)[None]
    gx, gy = np.take_along_axis(dx, strongest, 0)[0], np.take_along_axis(dy, strongest, 0)[0]
    place = np.degrees(np.arctan2(gy, gx)) % 180 / 20
    distance = np.abs((place - np.arange(9)[:, None, None] + 4.5) % 9 - 4.5)
    pixels = np.array(
        [
            *(5.5 * np.hypot(gx, gy) * np.maximum(1 - distance, 0)),
            8 * np.abs(left + right - 2 * centre)[0],
            8 * np.abs(above + below - 2 * centre)[0],
            4 * np.maximum(dy[0], 0),
            2 * strength[1:].sum(axis=0),
            *centre,
        ]
    )
    cells = pixels.reshape(16, pixels.shape[1] // 4, 4, -1, 4).mean(axis=(2, 4))
    return np.minimum(cells, 255).transpose(1, 2, 0)


def cells_in(sample, cells):
    """The cells' values, back out of a sample's integral."""
    integral = sample.view(np.uint16).reshape(cells[1] + 1, cells[0] + 1, 16)
    return np.diff(np.diff(integral, axis=0), axis=1).astype(float)


def descriptor(cells, block):
    x, y, w, h = block
    means = cells[y : y + 2 * h, x : x + 2 * w].reshape(2, h, 2, w, 16).mean(axis=(1, 3)).reshape(4, 16)
    norm = np.sqrt((means[:, :12] ** 2).sum() + 28**2)
    return np.concatenate([4096 * means[:, :13] / norm, 4 * means[:, 13:]], axis=1).ravel()


def premap(name, values, reference):
    """Equations 8 and 9."""
    values, reference = np.asarray(values, float), np.asarray(reference, float)
    if name == "CSM":
        return np.floor((values - reference) ** 2 / (values + reference + 1))
    return np.minimum(values, reference) if name == "MIM" else values


def place(name, weak, values):
    """Equation 6, in bins."""
    dots = premap(name, values, weak["reference"]) @ weak["coefficients"].astype(float)
    return dots.astype(np.float32) * weak["gain"] + weak["offset"]


def score(name, weaks, descriptors):
    """From each weak classifier's descriptors: (weaks, samples, 64)."""
    total = np.zeros(descriptors.shape[1], np.float32)
    for weak, values in zip(weaks, descriptors, strict=True):
        total += weak["table"][np.clip(place(name, weak, values), 0, 31).astype(int)]
        total[total < weak["floor"]] = -np.inf
    return total


def random_weaks(rng, count, cells):
    weaks = np.zeros(count, WEAK)
    size = rng.integers(1, np.minimum(np.array(cells) // 2, 8) + 1, (count, 2))
    weaks["block"] = np.hstack([rng.integers(0, cells - 2 * size + 1), size])
    weaks["reference"] = rng.integers(0, 1200, (count, 64))
    weaks["coefficients"] = rng.integers(-8000, 8000, (count, 64))
    weaks["coefficients"] -= weaks["coefficients"].mean(axis=1, keepdims=True).astype(np.int16)
    weaks["gain"], weaks["offset"] = 7e-7, 16
    weaks["table"] = rng.normal(size=(count, 32))
    weaks["floor"] = np.where(rng.random(count) < 0.5, NEVER, -0.5 * np.sqrt(np.arange(count) + 1))
    return weaks


def random_model(seed, pre_map="MIM", channels="COLOUR", grids=((6, 9),), count=40, feature_type="HOG"):
    rng = np.random.default_rng(seed)
    views = []
    for cells in grids:
        window = (4 * cells[0], 4 * cells[1])
        regressors = random_weaks(rng, 4, cells) if seed % 2 else NO_WEAKS.copy()
        regressors["block"] = regressors["block"][:1]
        regressors["gain"], regressors["offset"] = 5e-9, 0
        regressors["reference"] = regressors["floor"] = regressors["table"] = 0
        size = (window[0] - 4.0, window[1] - 6.0)
        views.append(
            View(window, cells, size, random_weaks(rng, count, cells), np.array([3, count - 3]), regressors)
        )
    channels = channels if feature_type == "HOG" else "GREY"
    return PremappedCascade(feature_type, channels, pre_map, tuple(views), 1.0, (6, 8))


def pixel_features(plane):
    """Tuzel's eight for each pixel inside the margin: (height, width, 8), with x and y last."""
    plane = plane.astype(float)
    across = plane[:, :-2] + 2 * plane[:, 1:-1] + plane[:, 2:]
    smooth = (across[:-2] + 2 * across[1:-1] + across[2:]) / 16
    centre = smooth[1:-1, 1:-1]
    left, right, above, below = smooth[1:-1, :-2], smooth[1:-1, 2:], smooth[:-2, 1:-1], smooth[2:, 1:-1]
    dx, dy = np.abs(right - left), np.abs(below - above)
    angle = np.where(dx + dy > 0, np.arctan2(dx, dy), np.pi / 4)
    second = [4 * np.abs(left + right - 2 * centre), 4 * np.abs(above + below - 2 * centre)]
    values = np.minimum(np.floor([2 * dx, 2 * dy, 2 * np.hypot(dx, dy), *second, 160 * angle + 0.5]), 255)
    return np.dstack([*values, *np.indices(dx.shape)[::-1]])


def covariance_descriptor(features, block, shift):
    """Through the exact matrix logarithm."""
    x, y, w, h = 4 * np.asarray(block)
    region = features[y : y + 2 * h, x : x + 2 * w].reshape(-1, 8)
    spreads = np.r_[np.sqrt(features[..., :6].var(axis=(0, 1)) + 4), region[:, 6:].std(axis=0)]
    values, vectors = np.linalg.eigh(np.cov(region.T, bias=True) / np.outer(spreads, spreads))
    logarithm = vectors * np.log1p(values / 0.02) @ vectors.T
    below = logarithm[np.tril_indices(8, -1)]
    parts = np.column_stack([shift + below, shift - below]).ravel()
    return np.clip(np.r_[384 * np.diag(logarithm), 768 * parts], 0, 4095)
