"""Describe a model: what it is, where it lies, the smallest object that it finds, and its stages."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator

from cv_premap.families.files import load_cascade, model_path
from cv_premap.families.opencv.model import HaarFeatures, OpenCvCascade
from cv_premap.families.premapped.model import PremappedCascade


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file, or the name of a bundled or stock model")
    parser.add_argument("--draw", metavar="PICTURE", help="write a picture of the features, such as out.png")


def run(args: argparse.Namespace) -> int:
    path = model_path(args.model)
    model = load_cascade(path)
    print(_fact("Path", os.path.abspath(path)))
    print(*(_opencv_lines(model) if isinstance(model, OpenCvCascade) else _premapped_lines(model)), sep="\n")
    if args.draw:
        from cv_premap.datasets.images import write_image
        from cv_premap.drawing.features import feature_picture

        write_image(args.draw, feature_picture(model))
        print(f"\nThe features are drawn in {args.draw}")
    return 0


def _opencv_lines(model: OpenCvCascade) -> Iterator[str]:
    largest = model.trees.sizes.max()
    weak = "stumps" if largest == 1 else f"trees of up to {largest} nodes"
    tilted = model.features.tilted.sum() if isinstance(model.features, HaarFeatures) else 0
    yield _fact("Kind", f"OpenCV {model.feature_type} cascade of {weak}")
    yield _fact("Window", _size(model.window))
    yield _fact("Smallest object", f"{_size(model.window)}; enlarge the image to find smaller ones")
    yield _fact("Features", f"{len(model.features.rects):,}" + (f", {tilted:,} tilted" if tilted else ""))
    yield from _stage_lines(model.stage_sizes.tolist(), model.stage_thresholds.tolist())


def _premapped_lines(model: PremappedCascade) -> Iterator[str]:
    yield _fact("Kind", f"pre-mapped {model.feature_type} cascade")
    yield _fact("Mapping", model.pre_map)
    yield _fact("Channels", model.channels)
    yield _fact("Least score", f"{model.min_score:.4g} by default")
    for index, view in enumerate(model.views):
        if len(model.views) > 1:
            yield f"\nView {index + 1} of {len(model.views)}"
        smallest = view.object_size[0] * model.first_scale, view.object_size[1] * model.first_scale
        yield _fact("Window", _size(view.window))
        yield _fact("Smallest object", f"{_size(smallest)}; a smaller minimum size enlarges the image")
        yield from _stage_lines(view.stage_sizes.tolist(), [stage["floor"][-1] for stage in view.stages])


def _stage_lines(sizes: list[int], thresholds: list[float]) -> Iterator[str]:
    yield _fact("Stages", f"{len(sizes)}, with {sum(sizes):,} weak classifiers")
    yield "\nStage  Weak classifiers  Threshold"
    for stage, (size, threshold) in enumerate(zip(sizes, thresholds, strict=True)):
        yield f"{stage:5}  {size:16}  {threshold:9.4g}"


def _fact(name: str, value: str) -> str:
    return f"{name + ':':17}{value}"


def _size(size: tuple[float, float]) -> str:
    return f"{size[0]:.0f}x{size[1]:.0f}"
