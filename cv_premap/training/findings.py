"""The closing check in plain words: what was measured, how far it can be trusted, and what to do."""

from __future__ import annotations

from collections.abc import Iterator

from cv_premap.training.record import ClassCount, HeldBack
from cv_premap.wording import counted, legible, plain

_FEW_POSITIVES = 30
_LOW_RECALL = 0.8
_MANY_FALSE_ALARMS = 1.0  # a picture, or a third of its objects if that is more
_PHOTO_PIXELS = 640 * 480
_MOST_CLASSES = 6  # get a line of their own; the report has a table of all


def findings(check: HeldBack, may_be_seen: bool, *, with_classes: bool = True) -> list[str]:
    """`may_be_seen` says that resumed stages were not kept from these same pictures."""
    unseen = not (may_be_seen or check.are_copies or check.are_from_vec)
    lines = list(_measures(check, "that it never saw" if unseen else "that were held back"))
    if with_classes and len(check.classes) > 1:
        lines += _class_lines(check)
    return [*lines, *_caveats(check, may_be_seen), *_advice(check)]


def _measures(check: HeldBack, which: str) -> Iterator[str]:
    total = check.total
    if total.objects:
        yield f"It finds {total.found} of {total.objects} positives {which} ({total.recall:.0%})."
    else:
        yield "No positives could be held back, so its share of objects found is not known."
    if not check.backgrounds:
        yield "No backgrounds could be held back, so its rate of false alarms is not known."
    elif check.backgrounds_are_tiny:
        yield "The backgrounds are hardly larger than the window, which is too small to measure false alarms."
        yield "It may raise many in a real photo. Give whole photos without the object as backgrounds."
    else:
        alarms, pictures = counted(total.false_alarms, "false alarm"), counted(check.backgrounds, "picture")
        rate = plain(total.false_alarms / check.backgrounds)
        yield f"It raises {alarms} on {pictures} {which} ({rate} a picture)."
        if check.background_pixels < _PHOTO_PIXELS:
            yield "Those backgrounds add up to less than one 640x480 photo, too small to measure that well."


def _class_lines(check: HeldBack) -> Iterator[str]:
    def line(count: ClassCount) -> str:
        found = f"{count.found} of {count.objects} found" if count.objects else "none held back"
        alarms = f", {counted(count.false_alarms, 'false alarm')}" if check.measures_false_alarms else ""
        return f"  {legible(count.name)}: {found}{alarms}"

    worst = sorted(check.classes, key=lambda count: count.recall)[:_MOST_CLASSES]
    yield from (line(count) for count in check.classes if count in worst)
    if more := len(check.classes) - len(worst):
        yield f"  and {more} more in the report, none with a lower share found"


def _caveats(check: HeldBack, may_be_seen: bool) -> Iterator[str]:
    if 0 < check.total.objects < _FEW_POSITIVES:
        yield "The positives are too few for the share found to be more than a rough guide."
    if check.tiny_misses:
        verb = "is" if check.tiny_misses == 1 else "are"
        yield f"{check.tiny_misses} of those missed {verb} far smaller than it seeks without a minimum size."
    if check.are_copies:
        yield "Held-back samples are near or warped copies of training ones, so these figures are optimistic."
    elif check.are_from_vec and check.total.objects:
        yield "If the .vec file was made by warping a few pictures, the share found is optimistic."
    if check.are_crops:
        yield "The positives are crops, each searched on its own. Objects in whole photos are harder to find."
    if may_be_seen:
        yield "The resumed stages did not hold back these same samples, so they may have seen them."


def _advice(check: HeldBack) -> Iterator[str]:
    total = check.total
    if total.found < _LOW_RECALL * (total.objects - check.tiny_misses):
        yield "It misses many. More examples and consistent boxes would help; the report shows the misses."
    many = max(_MANY_FALSE_ALARMS * check.backgrounds, 0 if check.are_crops else total.objects / 3)
    if check.measures_false_alarms and total.false_alarms > many:
        yield "It raises many false alarms. Label any that are objects, or add backgrounds or stages."
