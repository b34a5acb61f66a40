"""Large photos, videos as backgrounds, and more positives than the memory budget holds."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import cv_premap
from cv_premap.datasets import loading
from cv_premap.datasets.backgrounds import read_backgrounds
from cv_premap.datasets.images import write_image
from cv_premap.datasets.large_photos import background_reduction, reduce_positives
from cv_premap.datasets.pictures import ImageCache, Picture, read_positives
from cv_premap.datasets.spill import Spilled
from cv_premap.datasets.street import make_scene
from cv_premap.engine.reduction import Reduction, shrunk
from cv_premap.errors import InputError
from cv_premap.evaluation.matching import overlaps
from cv_premap.families.files import load_cascade
from cv_premap.training.log import TrainingLog
from cv_premap.training.options import TrainingOptions
from cv_premap.training.positives import Positives
from cv_premap.video.sinks import VideoWriter

pytestmark = pytest.mark.filterwarnings("ignore:-numPos is", "ignore:the memory budget")

LBP = {"feature_type": "LBP", "width": 12, "height": 28, "num_neg": 100, "max_weak_count": 3}
HOG = {"feature_type": "HOG", "refine": False, "num_neg": 200, "augment": 2, "max_weak_count": 2}


@pytest.fixture(scope="module")
def scenes():
    rng = np.random.default_rng(0)
    return [make_scene(rng) for _ in range(20)]


def blank(width, height, *sides, labels=()):
    boxes, plain = np.array([[8.0, 16, side, side] for side in sides]), np.zeros(len(sides), bool)
    image = np.broadcast_to(np.uint8(0), (height, width))
    return Picture("blank", image, boxes, plain, plain, np.array(labels, np.int32), boxes[:, None, :2])


def write_video(path, levels, size=(64, 48)):
    """Each frame is of one grey level, with a little noise."""
    writer, rng = VideoWriter(path, 25), np.random.default_rng(0)
    for level in levels:
        writer.write((level + rng.integers(3, size=(*size[::-1], 3))).astype(np.uint8))
    writer.close()
    return path


def levels_of(source):
    pictures, problems = read_backgrounds(source, Reduction())
    cache = ImageCache(grey=True, budget=0)
    return [float(cache.read(picture).mean()) for picture in pictures], problems


@pytest.mark.parametrize(
    ("picture", "window", "size"),
    [
        (blank(4000, 3000, 192), None, (1000, 750)),
        (blank(4000, 3000, 2000), None, (640, 480)),
        (blank(4000, 3000, 50), None, (4000, 3000)),
        (blank(1920, 1080, 900), None, (1920, 1080)),
        (blank(4000, 3000, 192), (96, 96), (2000, 1500)),
        (blank(4000, 3000, *[900] * 99, 96, labels=[0] * 99 + [1]), None, (2000, 1500)),
    ],
    ids=["by boxes", "floor", "small objects", "ordinary", "large window", "rare small class"],
)
def test_photos_are_reduced_as_far_as_their_objects_allow(picture, window, size):
    (reduced,), reduction = reduce_positives([picture], window)
    assert reduced.size() == size == (reduction or Reduction()).size_for(picture.size())
    scale = size[0] / picture.size()[0]
    np.testing.assert_allclose(reduced.boxes, picture.boxes * scale)
    np.testing.assert_allclose(reduced.points, picture.points * scale)


def test_a_stray_large_photo_is_reduced_for_training_alone():
    reduced, reduction = reduce_positives([blank(4000, 3000, 900), *[blank(640, 480, 30)] * 3], None)
    assert reduced[0].size() == (640, 480) and reduction.size_for((4000, 3000)) == (4000, 3000)


def test_large_backgrounds_come_down_to_the_size_of_the_scenes():
    assert background_reduction([]).size_for((4000, 3000)) == (640, 480)
    assert background_reduction([blank(1600, 1200, 30)]).size_for((4000, 3000)) == (1600, 1200)
    assert background_reduction([blank(4000, 3000, 30)]).size_for((4000, 3000)) == (4000, 3000)


@pytest.mark.parametrize("suffix", [".jpg", ".bmp"])
def test_a_large_photo_is_decoded_once_and_its_box_stays_on_the_object(tmp_path, monkeypatch, suffix):
    image = np.zeros((1501, 2003), np.uint8)
    image[1100:1400, 1600:1900] = 255
    write_image(tmp_path / f"a{suffix}", image)
    (tmp_path / "info.dat").write_text(f"a{suffix} 2 1600 1100 300 300 2100 0 300 300\n")
    (picture,), _ = reduce_positives(read_positives(tmp_path / "info.dat", None, None).pictures, None)
    cache = ImageCache(grey=True, budget=0)
    first = cache.read(picture, keep=False)
    monkeypatch.delattr(loading, "read_image")
    np.testing.assert_array_equal(cache.read(picture), first)
    assert first.shape == (480, 640)
    np.testing.assert_allclose(cv2.boundingRect((first > 127).astype(np.uint8)), picture.boxes[0], atol=1)


@pytest.mark.parametrize("name", ["a.avi", "a.mp4"])
def test_frames_come_from_the_whole_video_without_repeats(tmp_path, monkeypatch, name):
    video = write_video(tmp_path / name, np.repeat([30, 90, 30, 150, 210], 100))
    for frames in (200, 5):  # by reading on, and by jumping
        monkeypatch.setattr("cv_premap.datasets.backgrounds._FRAMES", frames)
        levels, problems = levels_of(video)
        assert levels == pytest.approx([30, 90, 150, 210], abs=6) and not problems
        assert levels_of(video)[0] == levels


def test_a_small_change_makes_a_frame_new(tmp_path):
    writer = VideoWriter(tmp_path / "a.avi", 25)
    for left in (0, 0, 100, 100, 200):
        writer.write(cv2.rectangle(np.full((240, 320, 3), 90, np.uint8), (left, 50, 12, 12), (0, 0, 0), -1))
    writer.close()
    assert len(levels_of(tmp_path / "a.avi")[0]) == 3


def test_a_stream_that_states_no_length_is_covered_too(tmp_path):
    frames = [cv2.imencode(".jpg", np.full((48, 64, 3), level, np.uint8))[1] for level in (40, 120, 200)]
    (tmp_path / "a.mjpeg").write_bytes(b"".join(frame.tobytes() * 100 for frame in frames))
    assert levels_of(tmp_path / "a.mjpeg")[0] == pytest.approx([40, 120, 200], abs=3)


def test_sources_of_every_kind_may_be_mixed(tmp_path):
    (tmp_path / "folder").mkdir()
    for name, level in [("folder/a.png", 10), ("listed.png", 70), ("alone.png", 160)]:
        write_image(tmp_path / name, np.full((30, 30), level, np.uint8))
    for name, level in [("folder/b.AVI", 40), ("listed.avi", 100), ("alone.avi", 130)]:
        write_video(tmp_path / name, [level] * 3)
    (tmp_path / "bg.txt").write_text("listed.png\nlisted.avi\n")
    paths = [tmp_path / name for name in ("folder", "bg.txt", "alone.avi", "alone.png")]
    levels, problems = levels_of([*paths, np.full((30, 30), 190, np.uint8)])
    assert levels == pytest.approx(range(10, 200, 30), abs=4) and not problems


def test_bad_videos_are_named_and_a_mistyped_source_is_an_error(tmp_path):
    whole = write_video(tmp_path / "whole.avi", range(0, 240, 2)).read_bytes()
    (tmp_path / "cut.avi").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "junk.mp4").write_bytes(b"no video")
    (tmp_path / "bg.txt").write_text("cut.avi\njunk.mp4\ngone.mp4\n")
    levels, problems = levels_of(tmp_path / "bg.txt")
    assert len(levels) > 2 and len(problems) == 3
    for problem, words in zip(
        problems, ["cut.avi: truncated", "junk.mp4: not a", "gone.mp4: No such"], strict=True
    ):
        assert words in problem
    with pytest.raises(InputError, match="typo"):
        levels_of([tmp_path / "whole.avi", tmp_path / "typo"])


def test_a_video_gives_the_negatives(scenes, tmp_path):
    writer = VideoWriter(tmp_path / "street.avi", 25)
    for image, _ in scenes[:5]:
        writer.write(cv2.flip(image, 0))
    writer.close()
    crops = [image[y : y + h, x : x + w] for image, boxes in scenes for x, y, w, h in boxes]
    assert cv_premap.train(crops, tmp_path / "street.avi", num_stages=1, **LBP).stage_count == 1


@pytest.mark.parametrize("settings", [LBP, HOG], ids=["LBP", "HOG"])
def test_patches_on_disk_give_the_same_model(scenes, tmp_path, monkeypatch, settings):
    cv_premap.train(scenes, data=tmp_path / "memory", num_stages=2, mirror=True, **settings)
    monkeypatch.setattr("cv_premap.training.memory.MemoryShares.holds_patches", lambda *_: False)
    cv_premap.train(scenes, data=tmp_path / "disk", num_stages=2, mirror=True, **settings)
    assert (tmp_path / "disk/cascade.xml").read_bytes() == (tmp_path / "memory/cascade.xml").read_bytes()


def test_each_stage_draws_from_all_positives_and_resumes_exactly(scenes, tmp_path, monkeypatch):
    drawn, unchanged = [], Positives.unchanged

    def recording(self, chosen):
        assert isinstance(self.patches[0].content, Spilled)
        drawn.extend(chosen.tolist())
        return unchanged(self, chosen)

    monkeypatch.setattr(TrainingOptions, "memory_budget", 60_000)
    monkeypatch.setattr(Positives, "unchanged", recording)
    settings, log = LBP | {"hold_back": 0, "max_weak_count": 1}, TrainingLog()
    cv_premap.train(scenes, data=tmp_path / "straight", num_stages=7, log=log, **settings)
    assert any("allows 21 positives" in note for note in log.notes)
    assert len(set(drawn)) == sum(len(boxes) for _, boxes in scenes) > 35
    for stages in (3, 7):
        cv_premap.train(scenes, data=tmp_path / "resumed", num_stages=stages, **settings)
    assert (tmp_path / "resumed/cascade.xml").read_bytes() == (tmp_path / "straight/cascade.xml").read_bytes()


def test_a_model_from_large_photos_resumes_exactly_and_finds_objects_at_either_size(tmp_path, monkeypatch):
    # With this limit, photos of 1200x720 stand in for far larger ones.
    for module in ("engine.reduction", "datasets.large_photos"):
        monkeypatch.setattr(f"cv_premap.{module}.ORDINARY_PIXELS", 400_000)
    rng = np.random.default_rng(1)
    photos = [
        (cv2.resize(image, None, fx=3, fy=3), 3 * boxes) for image, boxes in map(make_scene, [rng] * 16)
    ]
    settings = HOG | {"num_neg": 600, "augment": 8, "max_false_alarm_rate": 0.01, "log": TrainingLog()}
    for folder, stages in [("straight", 2), ("resumed", 1), ("resumed", 2)]:
        cv_premap.train(photos, data=tmp_path / folder, num_stages=stages, **settings)
    assert (tmp_path / "resumed/cascade.xml").read_bytes() == (tmp_path / "straight/cascade.xml").read_bytes()
    classifier = cv_premap.CascadeClassifier(tmp_path / "resumed/cascade.xml")
    image, boxes = photos[0]
    model = load_cascade(tmp_path / "resumed/cascade.xml")
    size = model.reduction.size_for((1200, 720))
    assert size == (715, 429)
    large, small = classifier.detect(image), classifier.detect(shrunk(image, size))
    np.testing.assert_array_equal(large.scores, small.scores)
    np.testing.assert_allclose(large.boxes, small.boxes * 1200 / 715, atol=2)
    assert overlaps(large.boxes[:1], boxes).max() > 0.5
    unreduced = replace(model, reduction=Reduction()).detector().detect(image, min_size=(20, 50))
    np.testing.assert_array_equal(classifier.detect(image, min_size=(20, 50)).scores, unreduced.scores)
    assert len(unreduced)


def test_a_reduction_of_one_keeps_all_detail():
    photo = blank(4000, 3000, 900)
    assert reduce_positives([photo], None, 1) == ([photo], None)
    assert background_reduction([], 1).size_for((4000, 3000)) == (4000, 3000)
