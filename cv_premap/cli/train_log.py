"""The log of `cv-premap train`: a few lines in all, with progress bars on a terminal."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TextIO

import cv2

from cv_premap.engine.threads import getNumThreads
from cv_premap.progress import print_above_bars, progress_bar
from cv_premap.training.log import TrainingLog
from cv_premap.wording import counted, plain

# What the work costs on one core of a server with AVX-512. The refiner's first round corrects the estimate.
_PROPOSER_STAGE_SECONDS = 2.0
_LONG_STAGE_SECONDS = 3.0  # of a cascade that has no refiner
_STEP_SECONDS = 256 * 80e-12  # for each multiplication of the network, since a step has 256 crops
_SERIAL_SHARE = 0.15  # of the time, which more threads do not shorten


class ShortLog(TrainingLog):
    """Writes the log to `out`, and notes and bars to `err`. Closing it takes any bar off the screen."""

    def __init__(self, out: TextIO, err: TextIO) -> None:
        super().__init__()
        self._out, self._err = out, err
        self._started = self._lap_started = time.monotonic()
        self._bars = ExitStack()
        self._advance: Callable[[int], object] = lambda stages: None
        self._stages = self._resumed_stages = 0
        self._steps = self._resumed_steps = 0
        self._has_pace = False

    def close(self) -> None:
        self._bars.close()

    def new_note(self, text: str) -> None:
        print_above_bars(f"note: {text}", self._err)

    def data_read(self, summary: str) -> None:
        self._say(summary)

    def planned(self, stages: int, refiner_steps: int, multiplications: int) -> None:
        stage_seconds = _PROPOSER_STAGE_SECONDS if refiner_steps else _LONG_STAGE_SECONDS
        one_thread = stages * stage_seconds + refiner_steps * multiplications * _STEP_SECONDS
        cores = min(getNumThreads(), cv2.getNumberOfCPUs())
        seconds = _duration(one_thread * (_SERIAL_SHARE + (1 - _SERIAL_SHARE) / cores))
        self._say(f"Estimated time for a whole run on {counted(getNumThreads(), 'thread')}: about {seconds}.")
        self.close()
        self._lap_started = time.monotonic()
        self._advance = self._bars.enter_context(progress_bar("Cascade stages", stages, self._err))

    def stages_loaded(self, count: int) -> None:
        self._stages += count
        self._resumed_stages += count
        self._advance(count)

    def stage_end(self) -> None:
        self._stages += 1
        self._advance(1)

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[int], object]]:
        return progress_bar(label, total, self._err)

    def stop(self, reason: str) -> None:
        self._say(f"The cascade ends. {reason}")

    def refiner_start(self, steps: int, multiplications: int, steps_done: int) -> None:
        self._end_cascade()
        self._steps, self._resumed_steps = steps, steps_done
        if steps_done >= steps:
            self._end_part("Refiner", counted(steps, "step"), steps)

    def refiner_round(self, steps_done: int, examples: int, error: float) -> None:
        if steps_done >= self._steps:
            self._end_part("Refiner", counted(steps_done, "step"), self._resumed_steps)
        elif not self._has_pace:
            self._has_pace = True
            pace = (time.monotonic() - self._lap_started) / (steps_done - self._resumed_steps)
            self._say(
                f"Training the refiner, with about {_duration(pace * (self._steps - steps_done))} to go."
            )

    def checked(self, findings: Sequence[str]) -> None:
        self._end_cascade()
        self._say("", *findings)

    def saved(self, cascade: Path, report: Path) -> None:
        taken = _duration(time.monotonic() - self._started)
        self._say("", f"Finished in {taken}.", f"Model:  {cascade}", f"Report: {report}")

    def _end_cascade(self) -> None:
        self.close()
        if self._stages:
            self._end_part("Cascade", counted(self._stages, "stage"), self._resumed_stages)
        self._stages = self._resumed_stages = 0

    def _end_part(self, part: str, size: str, resumed: int) -> None:
        now = time.monotonic()
        origin = f", {resumed:,} of them resumed," if resumed else ""
        self._say(f"{part}: {size}{origin} in {_duration(now - self._lap_started)}.")
        self._lap_started = now

    def _say(self, *lines: str) -> None:
        print_above_bars("\n".join(lines), self._out)
        self._out.flush()


def _duration(seconds: float) -> str:
    if seconds < 100:
        return counted(max(round(seconds), 1), "second")
    return f"{round(seconds / 60)} minutes" if seconds < 6000 else f"{plain(seconds / 3600)} hours"
