"""cv-premap train: the best detector that the trainer can make of a labelled set, with no tuning."""

from __future__ import annotations

import argparse
import sys
from contextlib import closing

from cv_premap.cli.search_options import positive
from cv_premap.cli.train_log import ShortLog
from cv_premap.training.options import MEMORY_FLOOR_MIB, SETTINGS, TrainingOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it again to resume. cv-premap-traincascade has every other setting."
    add = parser.add_argument
    add("source", metavar="SOURCE", help="labelled photos in any usual format, or a folder of crops")
    add("--out", "-o", required=True, metavar="DIR", help="the folder for cascade.xml and report.html")
    add("--class", dest="label", metavar="A,B", help="the classes to find (default: all of the set's)")
    add(
        "--backgrounds",
        nargs="+",
        action="extend",
        metavar="SOURCE",
        help="folders, lists, pictures or videos that show none of the objects; needed only with crops",
    )
    add("--rotation", type=float, metavar="DEG", help=f"{SETTINGS['rotation'].help}, from 0 to 180")
    add("--seed", type=int, metavar="N", help=SETTINGS["seed"].help)
    add("--threads", type=positive, metavar="N", help="how many threads (default: all cores)")
    budget = TrainingOptions().memory_budget >> 20
    add(
        "--memory",
        type=positive,
        metavar="MIB",
        help=f"the memory budget, at least {MEMORY_FLOOR_MIB} (default: {budget})",
    )


def run(args: argparse.Namespace) -> int:
    from cv_premap.training.api import train

    memory = {"precalc_val_buf_size": args.memory, "precalc_idx_buf_size": 0} if args.memory else {}
    with closing(ShortLog(sys.stdout, sys.stderr)) as log:
        if args.memory and args.memory < MEMORY_FLOOR_MIB:
            log.note(f"--memory {args.memory} is taken as {MEMORY_FLOOR_MIB} MiB, which is the least")
        train(
            args.source,
            args.backgrounds,
            data=args.out,
            label=args.label,
            log=log,
            feature_type="HOG",
            mine_positives=True,
            rotation=args.rotation,
            seed=args.seed,
            num_threads=args.threads,
            **memory,
        )
    return 0
