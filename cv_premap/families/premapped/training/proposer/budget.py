"""The time that a proposer may take, counted in weak classifiers run for each window."""

from __future__ import annotations

import bisect

import numpy as np

from cv_premap.families.premapped.model import PremappedCascade
from cv_premap.families.premapped.training.calibration import windows_in_frame
from cv_premap.families.premapped.training.proposer import recipe
from cv_premap.training.options import TrainingOptions


def stage_length(options: TrainingOptions, stage: int) -> int:
    grown = round(recipe.FIRST_LENGTH * recipe.STAGE_GROWTH ** min(stage, 100))
    return min(max(grown, options.min_weak_count), options.max_weak_count)


def frame_windows(empty: PremappedCascade, views: int) -> int:
    return max(views * windows_in_frame(empty), recipe.LEAST_FRAME_WINDOWS)


def stage_survival(rate: float, stage: int, windows: int) -> float:
    """The share of its negatives that a stage lets by: `rate`, until few of a frame's `windows` are left."""
    needed = recipe.PASSING_WINDOWS / max(windows * rate**stage, recipe.PASSING_WINDOWS)
    return max(rate, min(needed, recipe.LATE_SURVIVAL))


def work_per_window(options: TrainingOptions, rate: float, windows: int) -> float:
    """How many weak classifiers a background window meets on average."""
    work, alive = 0.0, 1.0
    for stage in range(recipe.STAGES):
        length, survival = stage_length(options, stage), stage_survival(rate, stage, windows)
        work += alive * float((survival ** (np.arange(length) / length)).sum())
        alive *= survival
    return work


def affordable_rate(options: TrainingOptions, windows: int) -> float:
    """The highest -maxFalseAlarmRate that keeps a frame of so many windows within the budget."""
    budget = np.clip(recipe.FRAME_WORK / windows, *recipe.WORK_PER_WINDOW)
    rates = [percent / 100 for percent in range(30, 80)]
    within = bisect.bisect(rates, budget, key=lambda rate: work_per_window(options, rate, windows))
    return rates[max(within - 1, 0)]
