"""cv-premap-createsamples: the four modes of opencv_createsamples."""

from __future__ import annotations

import dataclasses
import itertools
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cv_premap.arrays import Image, Size
from cv_premap.cli.guard import run_guarded
from cv_premap.cli.outputs import prepare_outputs
from cv_premap.compat.opencv_flags import Flag, parse_flags, usage, wants_help
from cv_premap.compat.samples.distortion import Cutout, Distortion
from cv_premap.compat.samples.making import annotated_samples, background_windows, cut, scenes
from cv_premap.compat.samples.viewing import sheet_of, show_on_screen
from cv_premap.datasets.annotations import read_annotations, require_one_class
from cv_premap.datasets.images import read_alpha, read_image, write_image
from cv_premap.datasets.lists import ListedImage, read_image_list
from cv_premap.datasets.loading import Loader, summarise
from cv_premap.datasets.vec import read_vec, write_vec
from cv_premap.errors import InputError
from cv_premap.storage.atomic import open_atomically

_PROGRAM = "cv-premap-createsamples"
_MODES = """\
  -img FILE -vec FILE [-bg SOURCE]    distorted copies of one object, as samples
  -img FILE -bg SOURCE -info FILE     backgrounds with the object in them, and a list of its boxes
  -info SOURCE -vec FILE              samples cut from annotated pictures
  -vec FILE                           look at the samples"""
_SHOW_SCALE = 4.0
_MOST_SHOWN = 1000
_MAX_SIDE = 4096

FLAGS = (
    Flag("-img", "img", Path, "a picture of the object", "FILE"),
    Flag("-info", "info", Path, "labelled pictures to read, or the list to write", "SOURCE"),
    Flag("-vec", "vec", Path, "the file of samples", "FILE"),
    Flag("-bg", "bg", Path, "a list or folder of backgrounds", "SOURCE"),
    Flag("-class", "label", str, "the label to take from the annotations", "NAME"),
    Flag("-num", "num", int, "how many samples (1000)", "N"),
    Flag("-w", "width", int, "a sample's width (24)", "N"),
    Flag("-h", "height", int, "a sample's height (24)", "N"),
    Flag("-bgcolor", "bgcolor", int, "the grey level that is transparent in -img (0)", "N"),
    Flag("-bgthresh", "bgthresh", int, "levels this close to it are transparent too (80)", "N"),
    Flag("-inv", "invert", None, "invert the object"),
    Flag("-randinv", "random_invert", None, "invert it half of the time"),
    Flag("-maxidev", "max_shift", int, "the largest change of brightness (40)", "N"),
    Flag("-maxxangle", "max_x_angle", float, "the largest tilt, in radians (1.1)", "A"),
    Flag("-maxyangle", "max_y_angle", float, "the largest turn to the side (1.1)", "A"),
    Flag("-maxzangle", "max_z_angle", float, "the largest turn in the picture's plane (0.5)", "A"),
    Flag("-maxscale", "max_scale", float, "the largest object in a scene, in sample sizes (automatic)", "S"),
    Flag("-rngseed", "seed", int, "the random seed (12345)", "N"),
    Flag("-show", "show", float, "show the samples, this many times enlarged (4)", "[S]", bare=_SHOW_SCALE),
    Flag("-sheet", "sheet", Path, "write the samples to this picture instead of showing them", "FILE"),
    Flag("-pngoutput", None, str, "scenes are written as JPEG, beside the -info file", bare=""),
)


@dataclass(frozen=True)
class Settings:
    distortion: Distortion
    img: Path | None = None
    info: Path | None = None
    vec: Path | None = None
    bg: Path | None = None
    label: str | None = None
    num: int = 1000
    width: int | None = None
    height: int | None = None
    max_scale: float = -1
    seed: int = 12345
    show: float | None = None
    sheet: Path | None = None

    @property
    def size(self) -> Size:
        return self.width or 24, self.height or 24

    def prepare(self, output: Path | None, *inputs: Path | None, images: Sequence[ListedImage] = ()) -> None:
        """Check the outputs against the files that are read."""
        listed = (path for entry in images for path in (entry.path, entry.origin))
        prepare_outputs([path for path in (output, self.sheet) if path], [*filter(None, inputs), *listed])


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if wants_help(words):
        print(usage(f"usage: {_PROGRAM} FLAGS, in one of four ways:\n{_MODES}", FLAGS))
        return 0 if words else 2
    return run_guarded(_PROGRAM, lambda: _run(_read_settings(words)))


def _read_settings(words: Sequence[str]) -> Settings:
    parsed = parse_flags(words, FLAGS)
    _print_notes(parsed.notes)
    values = parsed.values
    ranges = {"num": (1, 2**31 - 1), "width": (1, _MAX_SIDE), "height": (1, _MAX_SIDE), "show": (0.01, 100)}
    ranges |= {"bgcolor": (0, 255), "max_shift": (0, 2**16)}
    for flag in FLAGS:
        if flag.key in ranges and flag.key in values:
            low, high = ranges[flag.key]
            if not low <= values[flag.key] <= high:
                raise InputError(f"{flag.name} must be from {low} to {high}, not {values[flag.key]}")
    limits = {
        field.name: values.pop(field.name) for field in dataclasses.fields(Distortion) if field.name in values
    }
    return Settings(Distortion(**limits), **values)


def _run(settings: Settings) -> int:
    img, info, vec, bg = settings.img, settings.info, settings.vec, settings.bg
    if img and vec:
        if info:
            print("Note: -info is ignored, because -img and -vec are both given")
        _distort(settings, img, vec)
    elif img and bg and info:
        _make_scenes(settings, img, bg, info)
    elif info and vec:
        if bg or settings.distortion != Distortion():
            print("Note: -bg and the distortion flags are ignored, because boxes are cut out as they are")
        _cut(settings, info, vec)
    elif vec:
        settings.prepare(None, vec)
        problems: list[str] = []
        samples = read_vec(vec, settings.size if settings.width or settings.height else None, problems)
        _report_problems(Loader(problems=problems))
        _view(settings, samples, vec)
    else:
        raise InputError(f"give one of these sets of flags:\n{_MODES}")
    return 0


def _distort(settings: Settings, img: Path, vec: Path) -> None:
    cutout, loader = _cutout(settings, img), Loader(grey=True)
    backgrounds = read_image_list(settings.bg) if settings.bg else []
    settings.prepare(vec, img, settings.info, images=backgrounds)
    windows: Iterable[Image]
    if backgrounds:
        windows = background_windows(backgrounds, settings.size, settings.num, loader, _rng(settings))
    else:
        windows = itertools.repeat(
            np.full(settings.size[::-1], settings.distortion.bgcolor, np.uint8), settings.num
        )
    _write_samples(settings, vec, map(cutout.lay_over, windows), loader)


def _cut(settings: Settings, info: Path, vec: Path) -> None:
    annotations = read_annotations(info, settings.label)
    print(annotations.summary())
    _print_notes(annotations.notes)
    require_one_class(annotations.names, "a .vec file")
    settings.prepare(vec, info, images=annotations.images)
    loader = Loader(grey=True, problems=annotations.problems)
    samples = annotated_samples(annotations.images, settings.size, loader)
    first = next(samples, None)
    if first is None:
        raise InputError(f"holds no usable box\n{summarise(loader.problems)}".rstrip(), info)
    boxes = sum(np.count_nonzero(~entry.ignored) for entry in annotations.images)
    if boxes != settings.num:
        advice = "raise -num to take them all" if boxes > settings.num else "all usable ones are taken"
        print(f"Note: -num is {settings.num} and there are {boxes} boxes; {advice}")
    _write_samples(settings, vec, itertools.islice(itertools.chain([first], samples), settings.num), loader)


def _make_scenes(settings: Settings, img: Path, bg: Path, info: Path) -> None:
    cutout, loader, backgrounds = _cutout(settings, img), Loader(grey=True), read_image_list(bg)
    settings.prepare(info, img, images=backgrounds)
    inputs = [img, *(entry.path for entry in backgrounds)]
    input_names = {path.name for path in inputs}
    max_scale = settings.max_scale if settings.max_scale > 0 else None
    made = scenes(cutout, backgrounds, settings.size, settings.num, max_scale, loader, _rng(settings))
    count, shown = 0, []
    with open_atomically(info) as listing:
        for count, (image, box) in enumerate(made, 1):
            name = "_".join(f"{number:04d}" for number in (count, *box)) + ".jpg"
            if name in input_names:
                prepare_outputs([info.parent / name], inputs)
            write_image(info.parent / name, image)
            listing.write(f"{name} 1 {' '.join(map(str, box))}\n".encode())
            if (settings.show or settings.sheet) and count <= _MOST_SHOWN:
                shown.append(cut(image, np.array(box, np.float64), settings.size))
    _report_problems(loader)
    if count < settings.num:
        print(
            f"Note: -num is {settings.num}, but each of the {count} usable backgrounds makes only one scene"
        )
    print(f"Done. Created {count} scenes, listed in {info}")
    if shown:
        _view(settings, np.array(shown), info)


def _print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {note}")


def _cutout(settings: Settings, img: Path) -> Cutout:
    image, alpha = read_image(img, grey=True), read_alpha(img)
    try:
        cutout = Cutout(image, alpha, settings.distortion, settings.seed)
    except InputError as error:
        raise InputError(str(error), img) from None
    cause = "-bgcolor and -bgthresh" if alpha is None else "its alpha channel"
    print(f"{1 - cutout.visible_share:.0%} of {img} is transparent, by {cause}")
    return cutout


def _rng(settings: Settings) -> np.random.Generator:
    return np.random.default_rng(settings.seed % 2**64)


def _write_samples(settings: Settings, vec: Path, samples: Iterable[Image], loader: Loader) -> None:
    count = write_vec(vec, samples)
    _report_problems(loader)
    print(f"Done. Created {count} samples of {settings.size[0]}x{settings.size[1]} in {vec}")
    if settings.show or settings.sheet:
        _view(settings, read_vec(vec, settings.size), vec)


def _report_problems(loader: Loader) -> None:
    if loader.problems:
        print(f"Left out {summarise(loader.problems)}", file=sys.stderr)


def _view(settings: Settings, samples: Image, source: Path) -> None:
    count, height, width = samples.shape
    scale = settings.show or _SHOW_SCALE
    if settings.sheet or not show_on_screen(samples, scale):
        sheet = settings.sheet or Path(f"{source.absolute().name}-sheet.png")
        shown = samples[: settings.num]
        write_image(sheet, sheet_of(shown, scale))
        print(f"Wrote a contact sheet of {len(shown)} of the {count} samples of {width}x{height} to {sheet}")


if __name__ == "__main__":
    sys.exit(main())
