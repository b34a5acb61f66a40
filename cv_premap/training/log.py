"""The events of a training run. A log is a subclass that puts those it cares about into words."""

from __future__ import annotations

import itertools
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from cv_premap.compat.classifier import CascadeWarning
from cv_premap.training.options import TrainingOptions


class TrainingLog:
    """Says nothing, and only keeps the notes for the report. The events are in the order of a run."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        """Something that the user should know. Only its first mention reaches `new_note`."""
        if text not in self.notes:
            self.notes.append(text)
            self.new_note(text)

    def new_note(self, text: str) -> None:
        """A note that has not been made before."""

    def data_read(self, summary: str) -> None:
        """What the positives turned out to be, in one line."""

    def planned(self, stages: int, refiner_steps: int, multiplications: int) -> None:
        """The work ahead: stages in all views, then steps of a refiner that costs so much for one crop."""

    def view_start(self, index: int, views: int, objects: int) -> None:
        """One of several views is next."""

    def objects_set_aside(self, count: int) -> None:
        """This many badly cut or hidden objects are not trained on."""

    def cascade_start(
        self, options: TrainingOptions, pool_size: int, folder: Path | None, positives: str, backgrounds: str
    ) -> None:
        """A cascade's settings are final. The last two arguments name its sources."""

    def stages_loaded(self, count: int) -> None:
        """This many stages, perhaps none, come from the checkpoint."""

    def stage_start(self, index: int) -> None:
        """Samples are about to be collected for this stage."""

    def positives(self, count: int, consumed: int) -> None:
        """`count` positives pass the stages so far, of `consumed` that were tried."""

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[int], object]]:
        """Surrounds slow work, which calls what this gives with each new amount done."""
        return nullcontext(lambda amount: None)

    def negatives(self, count: int, acceptance_ratio: float) -> None:
        """`count` negatives were mined, and this share of background windows passes the stages so far."""

    def round(self, count: int, hit_rate: float, false_alarm_rate: float) -> None:
        """The stage now has `count` weak classifiers, and these rates on its own samples."""

    def stage_end(self) -> None:
        """The stage is trained and saved."""

    def stop(self, reason: str) -> None:
        """The cascade ends early, for the reason in this sentence."""

    def refiner_start(self, steps: int, multiplications: int, steps_done: int) -> None:
        """The refiner is trained next, for `steps` in all, of which `steps_done` come from the checkpoint."""

    def refiner_round(self, steps_done: int, examples: int, error: float) -> None:
        """A round of steps on this many examples is over and saved. `error` is its mean training loss."""

    def checked(self, findings: Sequence[str]) -> None:
        """The closing check's findings and advice, as sentences."""

    def saved(self, cascade: Path, report: Path) -> None:
        """The run is over, and left these files."""


class WarningLog(TrainingLog):
    """The log of a Python caller who gave none: silent, except that each note is a warning."""

    def new_note(self, text: str) -> None:
        # The warning names the caller's line, which is the first outside this package.
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
        own = sum(1 for _ in itertools.takewhile(lambda name: name.startswith("cv_premap."), modules))
        warnings.warn(text, CascadeWarning, stacklevel=own + 1)
