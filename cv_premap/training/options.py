"""Every training setting, once: its keyword, flag, default, limits and place in a checkpoint."""

from __future__ import annotations

import difflib
import math
import numbers
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from cv_premap.arrays import Size
from cv_premap.errors import InputError
from cv_premap.families.premapped import model as premapped
from cv_premap.families.premapped.file_format import STAGE_TYPE

CLASSIC = ("HAAR", "LBP")
PREMAPPED = premapped.FEATURE_TYPES
MEMORY_FLOOR_MIB = 256


@dataclass(frozen=True)
class Rule:
    """The values that a setting may take."""

    kind: type[Any] | None  # what the command line reads; None for a switch
    metavar: str
    wanted: str
    clean: Callable[[Any], Any]  # the value in its one canonical form, or None if it is not allowed


def whole(least: int, most: float = math.inf) -> Rule:
    def clean(value: Any) -> int | None:
        return int(value) if _is_number(value) and value == int(value) and least <= value <= most else None

    limits = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    return Rule(int, "N", f"a whole number {limits}", clean)


def real(limits: str, allows: Callable[[float], bool]) -> Rule:
    return Rule(float, "X", f"a number {limits}", lambda v: float(v) if _is_number(v) and allows(v) else None)


def one_of(*names: str) -> Rule:
    def clean(value: Any) -> str | None:
        return next((name for name in names if name.lower() == str(value).lower()), None)

    return Rule(str, "|".join(names), f"one of {', '.join(names)}", clean)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _clean_size(value: Any) -> Size | None:
    sides = re.fullmatch(r"([1-9]\d*)[xX,\u00d7]([1-9]\d*)", show(value))
    return (int(sides[1]), int(sides[2])) if sides else None


def show(value: Any) -> str:
    """A value as it is typed on the command line."""
    if isinstance(value, (tuple, list)):
        return "x".join(map(show, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


SWITCH = Rule(None, "", "true or false", lambda value: bool(value) if value in (0, 1) else None)
SIZE = Rule(str, "WxH", "a size such as 40x100", _clean_size)
SHARE = real("from 0 to 1", lambda x: 0 <= x <= 1)


@dataclass(frozen=True)
class Setting:
    flag: str
    rule: Rule
    help: str
    families: tuple[str, ...]  # the feature types that use it
    saved: str | None  # its path in params.xml; a resumed run may not change a saved setting


def setting(
    default: Any,
    flag: str,
    rule: Rule,
    help: str,
    families: tuple[str, ...] = CLASSIC + PREMAPPED,
    saved: str | None = None,
) -> Any:
    return field(default=default, metadata={"setting": Setting(flag, rule, help, families, saved)})


@dataclass(frozen=True)
class TrainingOptions:
    """Checked settings. Make them with `from_given`, which fills in the feature type's defaults."""

    feature_type: str = setting(
        "HAAR",
        "-featureType",
        one_of(*CLASSIC, *PREMAPPED),
        "HOG and COV are pre-mapped",
        saved="featureType",
    )
    height: int | None = setting(24, "-h", whole(3, 1024), "the window's height", saved="height")
    width: int | None = setting(24, "-w", whole(3, 1024), "the window's width", saved="width")
    num_pos: int | None = setting(2000, "-numPos", whole(1), "most positives in each stage")
    num_neg: int = setting(1000, "-numNeg", whole(1), "negatives in each stage")
    num_stages: int = setting(20, "-numStages", whole(1), "most stages, counting resumed ones")
    precalc_val_buf_size: int = setting(
        1024,
        "-precalcValBufSize",
        whole(0),
        f"MiB; the two sizes' sum, at least {MEMORY_FLOOR_MIB}, is the budget",
    )
    precalc_idx_buf_size: int = setting(1024, "-precalcIdxBufSize", whole(0), "MiB; the rest of the budget")
    base_format_save: bool = setting(
        False, "-baseFormatSave", SWITCH, "write cascade.xml in OpenCV's old format", ("HAAR",)
    )
    num_threads: int | None = setting(
        None, "-numThreads", whole(1), "threads; the result does not depend on it"
    )
    acceptance_ratio_break_value: float = setting(
        -1.0,
        "-acceptanceRatioBreakValue",
        real("of at most 1", lambda x: x <= 1),
        "stop once this share of background windows passes; negative is off",
    )
    stage_type: str = setting("BOOST", "-stageType", one_of("BOOST"), "the only kind of stage")
    boost_type: str = setting(
        "GAB",
        "-bt",
        one_of("DAB", "RAB", "LB", "GAB"),
        "discrete, real, logit or gentle boosting",
        saved="stageParams/boostType",
    )
    min_hit_rate: float = setting(
        0.995,
        "-minHitRate",
        real("above 0 and at most 1", lambda x: 0 < x <= 1),
        "share of positives that each stage keeps",
        saved="stageParams/minHitRate",
    )
    max_false_alarm_rate: float = setting(
        0.5,
        "-maxFalseAlarmRate",
        real("between 0 and 1", lambda x: 0 < x < 1),
        "share of negatives that each stage may pass",
        saved="stageParams/maxFalseAlarm",
    )
    weight_trim_rate: float = setting(
        0.95,
        "-weightTrimRate",
        SHARE,
        "share of the weight that each weak classifier is trained on; 0 or 1 is all",
        saved="stageParams/weightTrimRate",
    )
    max_depth: int = setting(
        1, "-maxDepth", whole(1, 16), "depth of each tree; 1 is a stump", CLASSIC, "stageParams/maxDepth"
    )
    max_weak_count: int = setting(
        100, "-maxWeakCount", whole(1), "most weak classifiers in a stage", saved="stageParams/maxWeakCount"
    )
    min_weak_count: int = setting(
        1,
        "-minWeakCount",
        whole(1),
        "least weak classifiers in late stages, which cost little time and add accuracy",
        PREMAPPED,
        "stageParams/minWeakCount",
    )
    mode: str = setting(
        "BASIC", "-mode", one_of("BASIC", "CORE", "ALL"), "the Haar pool", ("HAAR",), "featureParams/mode"
    )
    pre_map: str = setting(
        "MIM", "-preMap", one_of("MIM", "CSM", "NONE"), "the mapping", PREMAPPED, "featureParams/preMap"
    )
    channels: str | None = setting(
        None,
        "-channels",
        one_of(*premapped.CHANNELS),
        "what blocks hold",
        ("HOG",),
        "featureParams/channels",
    )
    object_size: tuple[int, int] | None = setting(
        None, "-objectSize", SIZE, "the object's size in the middle of the window", PREMAPPED, "objectSize"
    )
    mirror: bool = setting(
        False,
        "-mirror",
        SWITCH,
        "add each positive's mirror image; HOG and COV do if the positives face both ways",
        saved="mirror",
    )
    seed: int = setting(0, "-seed", whole(0, 2**31 - 1), "the same seed gives the same file")
    num_features: int | None = setting(None, "-numFeatures", whole(1), "features drawn in each round")
    num_refs: int = setting(8, "-numRefs", whole(1), "reference samples tried for each feature", PREMAPPED)
    views: int = setting(1, "-views", whole(1, 16), "cascades, one for each shape of box", PREMAPPED, "views")
    mine_positives: bool = setting(
        False, "-minePositives", SWITCH, "take negatives from the positives' own images too"
    )
    refine_refs: bool = setting(
        False, "-refineRefs", SWITCH, "refine each reference by coordinate", PREMAPPED
    )
    refine: bool | None = setting(
        None,
        "-refine",
        SWITCH,
        "a small network names, scores and places the cascade's boxes; 0 trains the paper's cascade alone",
        PREMAPPED,
        "refine",
    )
    refine_steps: int | None = setting(
        None, "-refineSteps", whole(1), "training steps of that network", PREMAPPED
    )
    grey_share: float = setting(
        0.16,
        "-greyShare",
        real("from 0 to 0.6", lambda x: 0 <= x <= 0.6),
        "share of the photos that the network sees in grey",
        PREMAPPED,
    )
    rotation: float = setting(
        0.0,
        "-rotation",
        replace(real("of degrees from 0 to 180", lambda x: 0 <= x <= 180), metavar="DEG"),
        "also find objects turned by up to this angle either way",
        PREMAPPED,
        "rotation",
    )
    search_from: tuple[int, int] | None = setting(
        None,
        "-searchFrom",
        SIZE,
        "the first box that the finished model scans for, where smaller objects only serve to train on",
        PREMAPPED,
    )
    square_side: float | None = setting(
        None,
        "-squareSide",
        real("from 0.25 to 4", lambda x: 0.25 <= x <= 4),
        "detectMultiScale gives squares, of this many times the object's longer side",
        PREMAPPED,
    )
    square_drop: float | None = setting(
        None,
        "-squareDrop",
        real("from -1 to 1", lambda x: -1 <= x <= 1),
        "and moves them down by this share of that side",
        PREMAPPED,
    )
    augment: int | None = setting(
        0, "-augment", whole(0, 100), "jittered copies of each positive in a stage; 0 takes them as they are"
    )
    reduction: float | None = setting(
        None,
        "-reduction",
        real("from 1 to 100", lambda x: 1 <= x <= 100),
        "most that the sides of large photos are divided by; 1 keeps all their detail",
        saved="reduction",
    )
    hold_back: float = setting(
        0.05,
        "-holdBack",
        real("from 0 to 0.5", lambda x: 0 <= x <= 0.5),
        "share of the pictures, up to 100, kept for the closing check",
        saved="holdBack",
    )

    given: frozenset[str] = frozenset()  # the settings that the user or a checkpoint chose

    @classmethod
    def from_given(cls, **given: Any) -> TrainingOptions:
        """Check these settings and give the others their defaults. None means left out."""
        values = {name: checked(name, value) for name, value in given.items() if value is not None}
        defaults = FEATURE_TYPES[values.get("feature_type", cls.feature_type)].defaults
        return cls(**{**defaults, **values}, given=frozenset(values))

    def __post_init__(self) -> None:
        if self.square_drop and not self.square_side:
            raise InputError("-squareDrop needs -squareSide")
        if self.rotation and self.refine is False:
            raise InputError("-rotation needs the refiner, so it cannot go with -refine 0")
        if self.object_size and self.width and self.height:
            across, down = self.object_size
            if across > self.width or down > self.height:
                raise InputError(
                    f"-objectSize {across}x{down} does not fit in the {show(self.window)} window"
                )

    def given_values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTINGS if name in self.given}

    def with_defaults(self, **values: Any) -> TrainingOptions:
        """These values in place of those that were left out, such as a window worked out from the boxes."""
        return replace(self, **{name: value for name, value in values.items() if name not in self.given})

    def uses(self, name: str) -> bool:
        """Whether a setting has any effect on this feature type."""
        return self.feature_type in SETTINGS[name].families

    def unused(self) -> list[str]:
        """A line for each given setting that has no effect on this feature type."""
        idle = [SETTINGS[name].flag for name in self.given_values() if not self.uses(name)]
        return [f"{flag} is ignored: it does not apply to {self.feature_type}" for flag in idle]

    def shaping_values(self, memory_limited: bool) -> dict[str, Any]:
        """The settings that the weights depend on, as keywords that `train` takes. A model records them."""
        idle = {"num_threads", "base_format_save", "stage_type"}
        if not memory_limited:
            idle |= {"precalc_val_buf_size", "precalc_idx_buf_size"}
        values = {name: getattr(self, name) for name in SETTINGS if self.uses(name) and name not in idle}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def window(self) -> Size:
        if self.width is None or self.height is None:
            raise InputError("the window's size is not known; give -w and -h")
        return self.width, self.height

    @property
    def memory_budget(self) -> int:
        """In bytes."""
        return max(self.precalc_val_buf_size + self.precalc_idx_buf_size, MEMORY_FLOOR_MIB) << 20


SETTINGS: Mapping[str, Setting] = {
    entry.name: entry.metadata["setting"] for entry in fields(TrainingOptions) if entry.metadata
}


@dataclass(frozen=True)
class FeatureType:
    """How a feature type's settings differ from those of the others."""

    stage_type: str  # in params.xml
    # Defaults other than those of TrainingOptions, which are OpenCV's. None is "from the data".
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # What opencv_traincascade needs among the <featureParams> of params.xml, besides the settings.
    feature_params: Mapping[str, int] = field(default_factory=dict)
    # Settings that a log's heading names only if they were given, so that it equals opencv_traincascade's.
    unlisted: frozenset[str] = frozenset()


_PREMAPPED_DEFAULTS: dict[str, Any] = {
    "width": None,
    "height": None,
    "num_pos": None,
    "num_neg": 8000,
    "boost_type": "RAB",
    "min_hit_rate": 0.999,
    "weight_trim_rate": 1.0,
    "min_weak_count": 130,
    "max_weak_count": 200,
    "num_features": 100,
    "augment": None,
    "refine_refs": True,
}
FEATURE_TYPES: Mapping[str, FeatureType] = {
    "HAAR": FeatureType("BOOST", {}, {"maxCatCount": 0, "featSize": 1}, frozenset({"hold_back"})),
    "LBP": FeatureType("BOOST", {}, {"maxCatCount": 256, "featSize": 1}, frozenset({"hold_back"})),
    "HOG": FeatureType(STAGE_TYPE, _PREMAPPED_DEFAULTS),
    "COV": FeatureType(STAGE_TYPE, _PREMAPPED_DEFAULTS | {"num_neg": 5000}),
}


def checked(name: str, value: Any) -> Any:
    """One setting's value in canonical form."""
    if name not in SETTINGS:
        nearest = difflib.get_close_matches(name, SETTINGS, n=1, cutoff=0.0)[0]
        raise InputError(f"unknown training option {name}; the nearest is {nearest}")
    entry = SETTINGS[name]
    clean = entry.rule.clean(value)
    if clean is None:
        raise InputError(f"{entry.flag} must be {entry.rule.wanted}, not {show(value)}")
    return clean
