"""The cv-premap-traincascade command: opencv_traincascade's flags, passed on to `cv_premap.train`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from cv_premap.cli.guard import run_guarded
from cv_premap.compat.opencv_flags import Flag, parse_flags, usage, wants_help
from cv_premap.compat.traincascade_log import TraincascadeLog
from cv_premap.errors import InputError
from cv_premap.training.options import FEATURE_TYPES, SETTINGS, TrainingOptions, show

PROGRAM = "cv-premap-traincascade"
_SYNOPSIS = f"""usage: {PROGRAM} -data DIR (-vec FILE | -info SOURCE) [-bg SOURCE] [flags]

Trains a cascade and writes DIR/cascade.xml and DIR/report.html. Run it again to resume."""

_HAARTRAINING_NAMES = {
    "num_pos": "-npos",
    "num_neg": "-nneg",
    "num_stages": "-nstages",
    "max_false_alarm_rate": "-maxfalsealarm",
    "weight_trim_rate": "-weighttrimming",
}
_SOURCES = [
    Flag("-data", "data", str, "the folder for the cascade and its checkpoints; made if missing", "DIR"),
    Flag("-vec", "vec", str, "positives: a .vec file, or a folder of them", "FILE"),
    Flag("-info", "info", str, "positives: info.dat, a folder of crops, PASCAL VOC, COCO or YOLO", "SOURCE"),
    Flag("-class", "label", str, "the classes to train on (default: all; Haar and LBP take one)", "A,B"),
    Flag("-bg", "bg", str, "backgrounds: a list, folder or video; optional with whole scenes", "SOURCE"),
]
_HAARTRAINING_ONLY = [
    Flag("-mem", "mem", int, "haartraining's memory budget, in place of the two buffer sizes", "MIB"),
    Flag("-nonsym", None, None, "no symmetry is assumed anyway"),
    Flag("-sym", None, None, "to make use of symmetry, give -mirror"),
    Flag("-eqw", None, None, "all samples start with equal weight anyway"),
    Flag("-nsplits", None, str, "the size of trees is set by -maxDepth"),
    Flag("-err", None, str, "the splitting rule follows from -bt"),
    Flag("-maxtreesplits", None, str, "the stages always form one chain"),
    Flag("-minpos", None, str, "the stages always form one chain"),
]


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    return run_guarded(PROGRAM, lambda: _run(words))


def flags() -> list[Flag]:
    return [*_SOURCES, *map(_flag_for, SETTINGS), *_HAARTRAINING_ONLY]


def _run(words: list[str]) -> int:
    if wants_help(words):
        print(usage(_SYNOPSIS, flags()))
        return 0 if words else 2
    parsed = parse_flags(words, flags())
    settings = parsed.values
    data, vec, info, label, backgrounds = (settings.pop(str(flag.key), None) for flag in _SOURCES)
    if not data:
        raise InputError("-data is missing: give the folder that the cascade should go in")
    if bool(vec) == bool(info):
        raise InputError("give the positives with one of -vec and -info" + (", not both" if vec else ""))
    log = TraincascadeLog.console()
    for note in parsed.notes + _settle_habits(settings):
        log.note(note)

    from cv_premap.training.api import train

    train(vec or info, backgrounds, data=data, label=label, log=log, **settings)
    return 0


def _settle_habits(settings: dict[str, Any]) -> list[str]:
    """Turn values that only make sense on old command lines into settings, and say what was made of them."""
    notes = []
    if settings.get("num_threads", 1) <= 0:
        notes.append(f"-numThreads {settings.pop('num_threads')} is taken as the default, every core")
    if settings.get("min_hit_rate") == 1:
        notes.append("-minHitRate 1 is taken as keeping every positive, so stages may grow long")
    if (memory := settings.pop("mem", None)) is not None:
        if settings.keys() & {"precalc_val_buf_size", "precalc_idx_buf_size"}:
            notes.append(f"-mem {memory} is ignored, because a buffer size is given too")
        else:
            settings.update(precalc_val_buf_size=max(memory, 0), precalc_idx_buf_size=0)
            notes.append(f"-mem {memory} is taken as the memory budget in MiB")
    return notes


def _flag_for(name: str) -> Flag:
    entry = SETTINGS[name]
    by_default: dict[str, list[str]] = {}
    for family in entry.families:
        default = FEATURE_TYPES[family].defaults.get(name, getattr(TrainingOptions, name))
        by_default.setdefault("automatic" if default is None else show(default), []).append(family)
    defaults = [
        text if len(by_default) == 1 else f"{text} for {'/'.join(families)}"
        for text, families in by_default.items()
    ]
    is_for_all = entry.families == SETTINGS["feature_type"].families
    text = entry.help if is_for_all else f"{'/'.join(entry.families)}: {entry.help}"
    if entry.rule.kind is None and by_default.keys() != {"False"}:
        default = "on by default; 0 is off" if "True" in by_default else "default: automatic"
        return Flag(entry.flag, name, int, f"{text} ({default})", "[0|1]", bare=1)
    if entry.rule.kind is not None:
        text += f" (default: {', '.join(defaults)})"
    old_names = (_HAARTRAINING_NAMES[name],) if name in _HAARTRAINING_NAMES else ()
    return Flag(entry.flag, name, entry.rule.kind, text, entry.rule.metavar, old_names=old_names)


if __name__ == "__main__":
    sys.exit(main())
