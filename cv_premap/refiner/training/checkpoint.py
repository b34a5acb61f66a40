"""The refiner's file in a training folder, from which an interrupted run goes on."""

from __future__ import annotations

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cv_premap.errors import InputError
from cv_premap.refiner.training.learner import Learner
from cv_premap.storage.atomic import write_atomically

FORMAT_VERSION = 2


@dataclass(frozen=True)
class RefinerCheckpoint:
    path: Path
    key: str  # names the cascade, photos and settings; a file with another key belongs to another refiner

    def save(self, learner: Learner, visits_done: int) -> None:
        content, counts = io.BytesIO(), [learner.steps_done, visits_done]
        np.savez(content, *learner.state(), formatVersion=FORMAT_VERSION, key=self.key, counts=counts)
        write_atomically(self.path, content.getvalue())

    def restore(self, learner: Learner) -> int:
        """Brings the learner to where this refiner's file left off, if any, and returns the visits done."""
        if not self.path.exists():
            return 0
        try:
            with np.load(self.path) as saved:
                if saved["formatVersion"] > FORMAT_VERSION:
                    raise ValueError("a newer release wrote it")
                if saved["key"] != self.key:
                    return 0
                for index, values in enumerate(learner.state()):
                    values[...] = saved[f"arr_{index}"]
                learner.steps_done, visits_done = saved["counts"].tolist()
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            problem = f"this cannot be resumed ({error}); delete the file to train the refiner again"
            raise InputError(problem, self.path) from None
        return int(visits_done)
