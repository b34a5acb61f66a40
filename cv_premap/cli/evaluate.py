"""cv-premap evaluate."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from cv_premap.cli.outputs import prepare_outputs
from cv_premap.cli.search_options import add_model_argument, add_search_arguments, apply_search_arguments
from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.lists import read_image_list
from cv_premap.datasets.loading import summarise
from cv_premap.errors import InputError
from cv_premap.evaluation.api import TEST_SPLIT, evaluate
from cv_premap.evaluation.scoring import Aspect
from cv_premap.families.files import model_path
from cv_premap.libraries import require
from cv_premap.video.batches import as_classifier


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add = parser.add_argument
    add(
        "annotations", metavar="ANNOTATIONS", help="an info.dat, a folder of crops, or VOC, COCO or YOLO data"
    )
    add(
        "--class", "-class", dest="label", metavar="A,B", help="the classes to measure (default: the model's)"
    )
    add(
        "--backgrounds",
        "--bg",
        "-bg",
        metavar="SOURCE",
        help="pictures with no object, for per-window figures",
    )
    add("--iou", type=float, default=0.5, help="the overlap that counts as a hit (default: 0.5)")
    add(
        "--aspect",
        type=aspect,
        default="auto",
        metavar="R",
        help="reshape boxes to this width over height, or none (default: 0.41 only for standing people)",
    )
    add("--plot", type=Path, metavar="FILE", help="save the curves as a .png, .jpg, .svg or .pdf")
    add(
        "--mistakes",
        type=Path,
        metavar="FILE",
        help="save an .html page of the worst misses and false alarms",
    )
    add("--json", action="store_true", help="print the figures as JSON")
    add(
        "--skip-bad",
        action="store_true",
        help="leave out unreadable pictures and bad boxes instead of stopping",
    )
    add_search_arguments(parser)


def aspect(text: str) -> Aspect:
    return "auto" if text.lower() == "auto" else None if text.lower() == "none" else float(text)


def run(args: argparse.Namespace) -> int:
    apply_search_arguments(args)
    classifier = as_classifier(args.model)
    annotations = read_annotations(args.annotations, args.label, TEST_SPLIT)
    backgrounds = read_image_list(args.backgrounds) if args.backgrounds else []
    for note in annotations.notes:
        print(f"Note: {note}", file=sys.stderr)
    if args.plot:
        require("plotting", "matplotlib")
        from cv_premap.evaluation.plots import plot_format

        plot_format(args.plot)
    if args.mistakes and args.mistakes.suffix.lower() not in (".html", ".htm"):
        raise InputError("the name of the page of mistakes must end in .html", args.mistakes)
    pictures = (entry.path for entry in (*annotations.images, *backgrounds))
    outputs = [path for path in (args.plot, args.mistakes) if path]
    prepare_outputs(outputs, [model_path(args.model), args.annotations, *pictures])
    report = evaluate(
        classifier,
        annotations,
        backgrounds=backgrounds or None,
        iou=args.iou,
        aspect=args.aspect,
        min_score=args.min_score,
        min_size=args.min_size,
        max_size=args.max_size,
        skip_bad=args.skip_bad,
        progress=True,
    )
    if report.problems:
        print(f"Left out {summarise(report.problems)}", file=sys.stderr)
    print(annotations.summary(), file=sys.stderr if args.json else sys.stdout)
    print(json.dumps(report.to_dict(), indent=2) if args.json else report)
    if args.plot:
        report.plot(args.plot)
    if args.mistakes:
        report.save_mistakes(args.mistakes)
    return 0
