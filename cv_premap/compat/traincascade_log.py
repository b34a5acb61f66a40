"""The training log, line for line as opencv_traincascade's, so that tools which read that one read this."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TextIO

from cv_premap.progress import progress_bar
from cv_premap.training.log import TrainingLog
from cv_premap.training.options import FEATURE_TYPES, SETTINGS, TrainingOptions, show

_RULE = "+----+---------+---------+"
_OPENCV_NAMES = {
    "num_pos": "numPos",
    "num_neg": "numNeg",
    "num_stages": "numStages",
    "precalc_val_buf_size": "precalcValBufSize[Mb] ",
    "precalc_idx_buf_size": "precalcIdxBufSize[Mb] ",
    "acceptance_ratio_break_value": "acceptanceRatioBreakValue ",
    "stage_type": "stageType",
    "feature_type": "featureType",
    "width": "sampleWidth",
    "height": "sampleHeight",
    "boost_type": "boostType",
    "min_hit_rate": "minHitRate",
    "max_false_alarm_rate": "maxFalseAlarmRate",
    "weight_trim_rate": "weightTrimRate",
    "max_depth": "maxDepth",
    "max_weak_count": "maxWeakCount",
}


class TraincascadeLog(TrainingLog):
    """Writes the log to `out`, and notes and progress bars to `err` if there is one."""

    def __init__(self, out: TextIO, err: TextIO | None = None) -> None:
        super().__init__()
        self._out = out
        self._err = err
        self._summary: list[str] = []
        self._started = time.monotonic()

    @classmethod
    def console(cls) -> TraincascadeLog:
        return cls(sys.stdout, sys.stderr)

    def new_note(self, text: str) -> None:
        if self._err:
            print(f"note: {text}", file=self._err, flush=True)

    def data_read(self, summary: str) -> None:
        self._summary = [summary]  # it waits, since scripts expect the parameters first

    def view_start(self, index: int, views: int, objects: int) -> None:
        self._say("", f"===== VIEW {index} of {views}: {objects} objects =====")

    def objects_set_aside(self, count: int) -> None:
        self._say(f"{count} badly cut or hidden objects are set aside.")

    def cascade_start(
        self, options: TrainingOptions, pool_size: int, folder: Path | None, positives: str, backgrounds: str
    ) -> None:
        values: dict[str, Any] = {
            "cascadeDirName": folder,
            "vecFileName": positives,
            "bgFileName": backgrounds,
        }
        unlisted = FEATURE_TYPES[options.feature_type].unlisted - options.given
        values |= {label: getattr(options, name) for name, label in _OPENCV_NAMES.items()}
        for name, entry in SETTINGS.items():
            value = getattr(options, name)
            is_ours = name not in _OPENCV_NAMES and options.uses(name)
            if is_ours and value and name not in unlisted:
                values[entry.flag.lstrip("-")] = value
        if options.num_pos is None:
            values["numPos"] = "all"
        width, height = options.window
        self._say(
            "PARAMETERS:",
            *(f"{label}: {'' if value is None else show(value)}" for label, value in values.items()),
            f"Number of unique features given windowSize [{width},{height}] : {pool_size}",
            *self._summary,
        )
        self._summary = []

    def stages_loaded(self, count: int) -> None:
        if count:
            self._say("", "Stage 0 is loaded" if count == 1 else f"Stages 0-{count - 1} are loaded")

    def stage_start(self, index: int) -> None:
        self._say("", f"===== TRAINING {index}-stage =====", "<BEGIN")

    def positives(self, count: int, consumed: int) -> None:
        self._say(f"POS count : consumed   {count} : {consumed}")

    def negatives(self, count: int, acceptance_ratio: float) -> None:
        self._say(f"NEG count : acceptanceRatio    {count} : {acceptance_ratio:g}")

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[int], object]]:
        return progress_bar(label, total, self._err if self._out.isatty() else None)

    def round(self, count: int, hit_rate: float, false_alarm_rate: float) -> None:
        """One row of the stage's table; the first brings the heading with it."""
        if count == 1:
            self._say("Precalculation time: 0", _RULE, "|  N |    HR   |    FA   |", _RULE)
        self._say(f"|{count:4d}|{hit_rate:9g}|{false_alarm_rate:9g}|", _RULE)

    def stage_end(self) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        hours, minutes = divmod(minutes, 60)
        days, hours = divmod(hours, 24)
        taken = f"{days} days {hours} hours {minutes} minutes {seconds} seconds"
        self._say("END>", f"Training until now has taken {taken}.")

    def stop(self, reason: str) -> None:
        self._say(reason)

    def refiner_start(self, steps: int, multiplications: int, steps_done: int) -> None:
        size = f"{steps} steps, {multiplications:,} multiplications for each box"
        self._say("", "===== TRAINING the refiner =====", size)
        if steps_done:
            self._say(f"Steps 1-{steps_done} are loaded")

    def refiner_round(self, steps_done: int, examples: int, error: float) -> None:
        self._say(f"Step {steps_done}: {examples} examples, error {error:.4f}")

    def checked(self, findings: Sequence[str]) -> None:
        self._say("", "Check on held-back samples:", *(f"  {line}" for line in findings))

    def saved(self, cascade: Path, report: Path) -> None:
        self._say("", f"Cascade: {cascade}", f"Report:  {report}")

    def _say(self, *lines: str) -> None:
        print(*lines, sep="\n", file=self._out, flush=True)
