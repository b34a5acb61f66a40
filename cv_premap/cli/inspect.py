"""Describe a model: what it is, where it lies, the smallest object that it finds, and its stages."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator

from cv_premap.families.description import Section
from cv_premap.families.files import load_cascade, model_path
from cv_premap.wording import legible


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file, or the name of a bundled or stock model")
    parser.add_argument("--draw", metavar="PICTURE", help="write a picture of the features, such as out.png")


def run(args: argparse.Namespace) -> int:
    path = model_path(args.model)
    model = load_cascade(path)
    print(_fact("Path", os.path.abspath(path)))
    overview, *details = model.description()
    names = ", ".join(map(legible, model.names))
    sections = [overview._replace(facts={**overview.facts, "Classes": names}), *details]
    if model.options:
        options = {keyword: repr(value) for keyword, value in model.options.items()}
        sections.append(Section(options, title="Training options"))
    for section in sections:
        print(*_lines(section), sep="\n")
    if args.draw:
        from cv_premap.datasets.images import write_image
        from cv_premap.drawing.features import feature_picture

        write_image(args.draw, feature_picture(model))
        print(f"\nThe features are drawn in {args.draw}")
    return 0


def _lines(section: Section) -> Iterator[str]:
    if section.title:
        yield f"\n{section.title}"
    yield from (_fact(name, value) for name, value in section.facts.items())
    if section.stages is not None:
        weak_count = sum(size for size, _ in section.stages)
        yield _fact("Stages", f"{len(section.stages)}, with {weak_count:,} weak classifiers")
        yield "\nStage  Weak classifiers  Threshold"
        for stage, (size, threshold) in enumerate(section.stages):
            yield f"{stage:5}  {size:16}  {threshold:9.4g}"


def _fact(name: str, value: str) -> str:
    return f"{name + ':':16} {value}"
