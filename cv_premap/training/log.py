"""The training log, line for line as opencv_traincascade's, so that tools which read that one read this."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from cv_premap.training.options import SETTINGS, TrainingOptions, show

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


class TrainingLog:
    """Writes the log to `out`, and notes and progress bars to `err`. With neither, it is silent."""

    def __init__(self, out: TextIO | None = None, err: TextIO | None = None) -> None:
        self.notes: list[str] = []
        self._out = out
        self._err = err
        self._started = time.monotonic()

    @classmethod
    def console(cls) -> TrainingLog:
        return cls(sys.stdout, sys.stderr)

    def say(self, *lines: str) -> None:
        """Plain lines of the log."""
        if self._out:
            print(*lines, sep="\n", file=self._out, flush=True)

    def note(self, text: str) -> None:
        """Something that the user should know, said once, and kept for the report."""
        if text not in self.notes:
            self.notes.append(text)
            if self._err:
                print(f"note: {text}", file=self._err, flush=True)

    def parameters(
        self, options: TrainingOptions, pool_size: int, data: object, positives: object, backgrounds: object
    ) -> None:
        """The heading. The last three are printed as they are."""
        values: dict[str, Any] = {"cascadeDirName": data, "vecFileName": positives, "bgFileName": backgrounds}
        values |= {label: getattr(options, name) for name, label in _OPENCV_NAMES.items()}
        for name, entry in SETTINGS.items():
            value = getattr(options, name)
            is_ours = name not in _OPENCV_NAMES and options.uses(name)
            if is_ours and value and (options.is_premapped or name == "mode" or name in options.given):
                values[entry.flag.lstrip("-")] = value
        if options.num_pos is None:
            values["numPos"] = "all"
        width, height = options.window
        self.say(
            "PARAMETERS:",
            *(f"{label}: {'' if value is None else show(value)}" for label, value in values.items()),
            f"Number of unique features given windowSize [{width},{height}] : {pool_size}",
        )

    def stages_loaded(self, count: int) -> None:
        if count:
            self.say("", "Stage 0 is loaded" if count == 1 else f"Stages 0-{count - 1} are loaded")

    def stage_start(self, index: int) -> None:
        self.say("", f"===== TRAINING {index}-stage =====", "<BEGIN")

    def positives(self, count: int, consumed: int) -> None:
        self.say(f"POS count : consumed   {count} : {consumed}")

    def negatives(self, count: int, acceptance_ratio: float) -> None:
        self.say(f"NEG count : acceptanceRatio    {count} : {acceptance_ratio:g}")

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Callable[[int], object]]:
        """A bar, on a terminal only. Call what it yields with each amount of new work done."""
        if self._out and self._err and self._out.isatty() and self._err.isatty():
            from tqdm import tqdm

            with tqdm(desc=label, total=total, file=self._err, leave=False, unit="") as bar:
                yield bar.update
        else:
            yield lambda amount: None

    def round(self, count: int, hit_rate: float, false_alarm_rate: float) -> None:
        """One row of the stage's table; the first brings the heading with it."""
        if count == 1:
            self.say("Precalculation time: 0", _RULE, "|  N |    HR   |    FA   |", _RULE)
        self.say(f"|{count:4d}|{hit_rate:9g}|{false_alarm_rate:9g}|", _RULE)

    def stage_end(self) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        hours, minutes = divmod(minutes, 60)
        days, hours = divmod(hours, 24)
        taken = f"{days} days {hours} hours {minutes} minutes {seconds} seconds"
        self.say("END>", f"Training until now has taken {taken}.")

    def stop(self, reason: str) -> None:
        """The sentence that says why training ends early."""
        self.say(reason)
