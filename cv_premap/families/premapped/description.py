"""The facts and feature shapes of a pre-mapped cascade."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cv_premap.families.description import Section, Shape, cell_grid, size_text
from cv_premap.families.premapped.model import CELL, PremappedCascade


def sections(model: PremappedCascade) -> Iterator[Section]:
    yield Section(
        {
            "Kind": f"pre-mapped {model.feature_type} cascade{', with a refiner' if model.refiner else ''}",
            "Mapping": model.pre_map,
            "Channels": model.channels,
            "Least score": f"{model.min_score:.4g} by default",
        }
    )
    for index, view in enumerate(model.views):
        smallest = view.object_size[0] * model.first_scale, view.object_size[1] * model.first_scale
        facts = {
            "Window": size_text(view.window),
            "Smallest object": f"{size_text(smallest)}; a smaller minimum size enlarges the image",
        }
        title = f"View {index + 1} of {len(model.views)}" if len(model.views) > 1 else ""
        if (original := model.mirror_of(index)) is None:
            yield Section(facts, [(len(stage), stage["floor"][-1]) for stage in view.stages], title)
        else:
            yield Section(facts | {"Stages": f"those of view {original + 1}, mirrored"}, None, title)
    if refiner := model.refiner:
        facts = {
            "Crop": size_text(refiner.crop),
            "Channels": ", ".join(str(shape.channels) for shape in refiner.shapes[:-1]),
            "Multiplications": f"{refiner.multiplications:,} for each look at a box",
            "Looks at a likely box": "3" if refiner.checks_mirrored else "2",
            "Key points": str(refiner.heads.point_count),
            "Angles": "yes" if refiner.heads.has_angles else "no",
        }
        yield Section(facts, None, "Refiner")


def feature_shapes(model: PremappedCascade) -> Iterator[tuple[int, list[Shape]]]:
    """The blocks of the first view, whose cells lie in the middle of its window."""
    view, cell = model.views[0], CELL * model.first_scale
    start = np.append((np.array(view.window) - cell * np.array(view.cells)) / 2, [0, 0])
    for stage, weaks in enumerate(view.stages):
        for block in weaks["block"]:
            yield stage, cell_grid(start + cell * block, 2)
