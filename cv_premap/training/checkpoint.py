"""The -data folder: params.xml, a file for each finished stage, and the cascade so far."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cv_premap.errors import InputError
from cv_premap.families.files import save_cascade
from cv_premap.families.protocol import Cascade
from cv_premap.storage.files import read_storage, write_storage
from cv_premap.training.family import Family, TrainedStage
from cv_premap.training.folder import TrainingFolder
from cv_premap.training.options import FEATURE_TYPES, PREMAPPED, SETTINGS, TrainingOptions, checked, show
from cv_premap.training.record import StageRecord

_STATISTICS = "statistics"  # positives, negatives, acceptance ratio, then each round's two rates


class Checkpoint:
    """A training folder, ours or opencv_traincascade's. Every file in it is written whole or not at all."""

    def __init__(self, home: TrainingFolder, folder: Path | None = None) -> None:
        self.home = home
        self.folder = folder or home.path
        self.params_path = self.folder / "params.xml"

    def view(self, index: int) -> Checkpoint:
        """The sub-folder for one view's cascade."""
        self.home.claim()
        folder = self.folder / f"view{index}"
        folder.mkdir(exist_ok=True)
        return Checkpoint(self.home, folder)

    def save_cascade(self, model: Cascade, *, finished: bool) -> None:
        """Write the model. It goes beside cascade.xml if that is finished and this one is not."""
        self.home.save_cascade(functools.partial(save_cascade, model), finished=finished)

    def options(self, given: Mapping[str, Any]) -> TrainingOptions:
        """The checked settings, completed from params.xml. Those that contradict it raise InputError."""
        saved = self._saved_settings()
        # Stages that were trained to propose boxes are of no use alone, even if the refiner was left open.
        binding = {"refine": True} | saved if "rotation" in saved else saved
        clashes = [
            f"{SETTINGS[name].flag} is {show(given[name])} here but {show(value)} there"
            for name, value in binding.items()
            if name in given and _as_saved(given[name]) != value
        ]
        if clashes:
            raise InputError(
                f"these flags contradict the run that this folder holds: {'; '.join(clashes)}. "
                "Leave them out to resume it, or give an empty folder to start afresh",
                self.params_path,
            )
        return TrainingOptions.from_given(**{**saved, **given})

    def load_stages(self, family: Family[TrainedStage], limit: int) -> list[TrainedStage]:
        """The finished stages, up to the first gap or `limit`."""
        if self.home.is_outdated:
            return []
        stages: list[TrainedStage] = []
        while len(stages) < limit and (path := self._stage_path(len(stages))).exists():
            remedy = "delete the file to train that stage again"
            try:
                _, tree = read_storage(path)
            except InputError as error:
                raise InputError(f"{error}; {remedy}") from None
            try:
                stages.append(family.stage_from_tree(tree))
            except InputError as error:
                raise InputError(f"{error}; {remedy}", path) from None
        return stages

    def save_params(self, options: TrainingOptions) -> None:
        """Write params.xml, which binds later runs in this folder. `save_stage` does it with stage 0."""
        self.home.claim()
        write_storage(self.params_path, "params", params_tree(options))

    def save_stage(
        self,
        options: TrainingOptions,
        family: Family[TrainedStage],
        stages: Sequence[TrainedStage],
        record: StageRecord | None = None,
    ) -> None:
        """Write the last of these stages, with its statistics for the report of a resumed run."""
        self.home.claim()
        index = len(stages) - 1
        if index == 0:
            self.save_params(options)
        # A later stage beyond a gap was trained behind another stage than this one, and must not be resumed.
        follower = self._stage_path(index + 1)
        if follower.exists():
            follower.replace(follower.with_suffix(".xml.old"))
        tree = family.stage_to_tree(stages[-1])
        if record:
            counts = [record.positives, record.negatives, record.acceptance_ratio]
            tree[_STATISTICS] = [*counts, *(rate for rates in record.rounds for rate in rates)]
        write_storage(self._stage_path(index), f"stage{index}", tree)

    def load_records(self, count: int, view: int = 0) -> list[StageRecord]:
        """The statistics of the first `count` stages, where their files have any."""
        records = []
        for index in range(count):
            numbers = read_storage(self._stage_path(index))[1].get(_STATISTICS)
            with suppress(TypeError, ValueError):
                positives, negatives, acceptance_ratio, *rates = map(float, numbers)
                if rounds := list(zip(rates[::2], rates[1::2], strict=True)):
                    records.append(
                        StageRecord(index, int(positives), int(negatives), acceptance_ratio, rounds, view)
                    )
        return records

    def _stage_path(self, index: int) -> Path:
        return self.folder / f"stage{index}.xml"

    def _saved_settings(self) -> dict[str, Any]:
        if self.home.is_outdated:
            return {}
        if not self.params_path.exists():
            if self._stage_path(0).exists():
                problem = "this folder has stages but no params.xml; restore it, or give an empty folder"
                raise InputError(problem, self.folder)
            return {}
        _, tree = read_storage(self.params_path)
        try:
            return _settings_from(tree)
        except InputError as error:
            raise InputError(f"this run cannot be resumed: {error}", self.params_path) from None


def params_tree(options: TrainingOptions) -> dict[str, Any]:
    """The content of params.xml."""
    feature_type = FEATURE_TYPES[options.feature_type]
    tree: dict[str, Any] = {"stageType": feature_type.stage_type}
    for name, entry in SETTINGS.items():
        value = getattr(options, name)
        if entry.saved and options.uses(name) and value is not None:
            group, _, key = entry.saved.rpartition("/")
            node = tree.setdefault(group, {}) if group else tree
            node[key] = int(value) if isinstance(value, bool) else value
    tree["featureParams"] = {**feature_type.feature_params, **tree.get("featureParams", {})}
    return tree


def _settings_from(tree: Any) -> dict[str, Any]:
    found = {name: _look_up(tree, entry.saved) for name, entry in SETTINGS.items() if entry.saved}
    saved = {name: _as_saved(checked(name, value)) for name, value in found.items() if value is not None}
    for name in ("feature_type", "width", "height"):
        if name not in saved:
            raise InputError(f"<{SETTINGS[name].saved}> is missing")
    if saved["feature_type"] in PREMAPPED and "rotation" not in saved:
        saved |= {"refine": False, "rotation": 0.0}  # a folder of 0.1.0, which had neither
    found_type, own_type = tree.get("stageType", "BOOST"), FEATURE_TYPES[saved["feature_type"]].stage_type
    if found_type != own_type:
        raise InputError(
            f"its stages are another trainer's {saved['feature_type']} stumps, of the type {found_type} "
            f"and not {own_type}; give an empty folder"
        )
    return saved


def _look_up(tree: Any, path: str) -> Any:
    for key in path.split("/"):
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def _as_saved(value: Any) -> Any:
    """OpenCV keeps rates as float32, so that 0.995 comes back as 0.99500000476."""
    return float(str(np.float32(value))) if isinstance(value, float) else value
