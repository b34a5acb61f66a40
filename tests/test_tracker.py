import dataclasses
import math
import pickle

import cv2
import numpy as np
import pytest
from face_videos import ids_at, portrait, scene
from refiner_twin import random_refiner

import cv_premap
from cv_premap import Detections, Tracker
from cv_premap.engine.places import Places
from cv_premap.engine.sizes import SizeLimits
from cv_premap.video.tracking.follower import Follower

MODELS = pytest.mark.parametrize("model", ["face", "haarcascade_frontalface_alt2.xml"])


def track(model, frames, **settings):
    return list(map(Tracker(model, **settings).update, frames))


class Spy:
    """A detector that notes what it is asked to do."""

    def __init__(self, model):
        self._detector, self.calls = cv_premap.CascadeClassifier(model).model.detector(), []
        self.model = self._detector.model

    def __getattr__(self, name):
        def call(*arguments):
            self.calls.append((name, *arguments[1:2]))
            return getattr(self._detector, name)(*arguments)

        return call


@MODELS
@pytest.mark.parametrize("speed", [2, 20])
def test_two_faces_keep_their_ids(model, speed):
    paths = [((10 + speed * n, 10), (370 - speed * n, 130)) for n in range(16)]
    results = track(model, (scene(*corners) for corners in paths))
    ids = [
        [ids_at(found, corner) for corner in corners] for found, corners in zip(results, paths, strict=True)
    ]
    assert sorted(ids[0]) == [[1], [2]]
    assert all(each == ids[0] for each in ids[3:])
    assert results[-1].boxes.dtype == np.int32 and (np.diff(results[-1].scores) <= 0).all()


@MODELS
def test_the_first_frame_gives_what_detect_does(model):
    frame = scene((10, 10), (300, 100))
    found, wanted = Tracker(model).update(frame), cv_premap.CascadeClassifier(model).detect(frame)
    assert found.boxes.tolist() == wanted.boxes.tolist() and found.scores.tolist() == wanted.scores.tolist()


@MODELS
def test_a_newcomer_is_found_and_someone_who_left_is_not(model):
    results = track(
        model, [scene((10, 10))] * 9 + [scene((10, 10), (300, 100))] * 8 + [scene((300, 100))] * 4
    )
    assert ids_at(results[16], (300, 100)) == [2]
    assert results[-1].ids.tolist() == [2]


def test_newcomers_are_found_in_a_settled_scene_though_faint_or_next_to_someone():
    alone = scene((100, 60))
    alone[100:196, 300:396] = 140
    pair = alone.copy()
    pair[84:132, 150:198] = cv2.resize(portrait(), (48, 48), interpolation=cv2.INTER_AREA)
    faint = pair.copy()
    faint[100:196, 300:396] = 128 + portrait() // 8
    results = track("face", [alone] * 40 + [pair] * 40 + [faint] * 40, min_size=(18, 18))
    wanted = [
        len(cv_premap.CascadeClassifier("face").detect(each, min_size=(18, 18))) for each in (pair, faint)
    ]
    assert [len(results[79]), len(results[-1])] == wanted and wanted[1] > wanted[0]


def test_a_still_scene_with_noise_is_not_looked_at():
    spy, rng = Spy("face"), np.random.default_rng(0)
    follower, frame = Follower(spy, None, None, None), scene((100, 60))
    follower.update(frame)
    spy.calls.clear()
    for _ in range(80):
        found = follower.update(np.clip(frame + rng.normal(0, 3, frame.shape), 0, 255).astype(np.uint8))
        assert ids_at(found, (100, 60)) == [1]
    assert not spy.calls


def test_a_change_of_light_brings_a_full_search_in_parts():
    spy, frame = Spy("face"), scene((100, 60))
    follower = Follower(spy, None, None, None)
    follower.update(frame)
    spy.calls.clear()
    assert all(follower.update(frame // 2).ids.tolist() == [1] for _ in range(10))
    assert "detect" not in dict(spy.calls)
    strips = sorted(places.centres[0].tolist() for name, places in spy.calls if name == "detect_at")
    assert strips == [[left, 0, left + 120, 240] for left in range(0, 480, 120)]


@MODELS
@pytest.mark.parametrize(("patience", "same"), [(50, True), (3, False)])
def test_someone_briefly_hidden_keeps_their_id(model, patience, same):
    frames = [scene() if 10 <= n < 18 else scene((10 + 5 * n, 60)) for n in range(28)]
    results = track(model, frames, patience=patience)
    assert not len(results[16])
    assert results[-1].ids.tolist() == [1 if same else 2]


@MODELS
def test_a_cut_is_searched_at_once(model):
    results = track(model, [scene((10, 10))] * 5 + [scene((300, 100), seed=1)])
    assert results[-1].ids.tolist() == ids_at(results[-1], (300, 100)) == [2]


@MODELS
def test_a_camera_that_jerks_keeps_ids_and_finds_newcomers(model):
    wide, lefts = scene((200, 60), (560, 100), size=(780, 240)), [0, 0, 40, 40, 10, 50, 90, 130, 130, 170]
    lefts += range(180, 200, 2)
    results = track(model, (wide[:, left : left + 480] for left in lefts))
    assert all(ids_at(found, (200 - left, 60)) == [1] for found, left in zip(results, lefts, strict=True))
    assert ids_at(results[-1], (560 - lefts[-1], 100)) == [2]


@MODELS
def test_threads_layouts_and_pickling_change_nothing(model):
    frames = [scene((10 + 6 * n, 10), *[(300, 130 - n)] * (n > 2)) for n in range(12)]
    cv_premap.setNumThreads(1)
    wanted = track(model, frames)
    cv_premap.setNumThreads(3)
    tracker, reused = Tracker(model), np.empty((240, 480, 6), np.uint8)[:, :, ::2]
    for frame, expected in zip(frames, wanted, strict=True):
        reused[:] = frame
        found = tracker.update(reused)
        for field in ("boxes", "scores", "ids"):
            assert getattr(found, field).tolist() == getattr(expected, field).tolist()
        found.boxes[:] = 0
        tracker = pickle.loads(pickle.dumps(tracker))


def test_a_region_and_size_limits_hold():
    frames = [scene((10, 10), (300 + n, 100)) for n in range(6)]
    found = track("face", frames, region=(240, 50, 999, 999))[-1]
    assert found.ids.tolist() == ids_at(found, (305, 100)) == [1]
    assert not any(map(len, track("face", frames, min_size=(10**6, 10**6))))
    assert not any(map(len, track("face", frames, min_size=(100, 100))))
    assert not any(map(len, track("face", frames, min_score=1000)))
    assert len(track("face", frames, min_score=-math.inf)[-1]) >= 2
    with pytest.raises(ValueError, match="outside"):
        track("face", frames, region=(500, 0, 50, 50))


def test_odd_frames_and_settings():
    frame, tracker = scene((100, 60)), Tracker("face")
    kinds = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA), frame
    assert [tracker.update(kind).ids.tolist() for kind in kinds] == [[1]] * 3
    assert tracker.update(None).ids.tolist() == []
    assert tracker.update(frame[:200, :301]).ids.tolist() == [2]
    tracker.reset()
    assert tracker.update(frame[:200, :301]).ids.tolist() == [3]
    for shape in ((1, 1), (1, 500), (9, 3, 3)):
        assert not any(len(tracker.update(np.full(shape, 40 * n, np.uint8))) for n in range(6))
    with pytest.raises(cv2.error, match="uint8"):
        tracker.update(frame.astype(float))
    for settings in ({"patience": -1}, {"min_score": math.nan}, {"region": (0, 0, 0, 0)}):
        with pytest.raises(ValueError):
            Tracker("face", **settings)
    with pytest.raises(cv_premap.InputError, match="nobody"):
        Tracker("nobody")


class Squares:
    """Finds red and green squares, each with a key point at its corner and an angle."""

    model = cv_premap.CascadeClassifier("face").model

    def detect(self, image, *_):
        planes = [np.uint8(image[:, :, channel] == 255) for channel in (2, 1)] if image.size else []
        seen = [(label, cv2.boundingRect(plane)) for label, plane in enumerate(planes) if plane.sum() > 1200]
        labels, boxes = (
            np.array([label for label, _ in seen], int),
            np.reshape([box for _, box in seen], (-1, 4)),
        )
        return Detections(
            boxes, 10.0 + labels, labels, ("red", "green"), boxes[:, None, :2] * 1.0, 30.0 * labels
        )

    detect_at = follow = detect


def test_labels_points_and_angles_travel_with_tracks_that_cross():
    follower = Follower(Squares(), None, None, None)
    for n in range(40):
        frame, lefts = scene(), (100 + 4 * n, 260 - 4 * n)
        for left, colour in zip(lefts, ((0, 0, 255), (0, 255, 0)), strict=True):
            frame[50:90, left : left + 40] = colour
        found = follower.update(frame)
        assert (found.ids.tolist(), found.labels.tolist(), found.angles.tolist()) == ([2, 1], [1, 0], [30, 0])
        assert found.names == ("red", "green") and np.abs(found.points[::-1, 0, 0] - lefts).max() <= 10


@pytest.mark.parametrize("name", ["person", "car", "haarcascade_frontalface_alt2.xml", "face"])
def test_overlapping_places_that_cover_the_image_give_the_whole_search(name):
    detector, frame = cv_premap.CascadeClassifier(name).model.detector(), scene((10, 10), (200, 100))
    places = Places(np.array([[0, 0, 480, 240.0]] * 2), np.array([[0, 60], [40, math.inf]]))
    found, wanted = (
        detector.detect_at(frame, places, -math.inf, SizeLimits()),
        detector.detect(frame, -math.inf),
    )
    assert found.boxes.tolist() == wanted.boxes.tolist() and found.scores.tolist() == wanted.scores.tolist()


def test_a_pyramid_made_on_demand_gives_the_refiner_the_same_crops(isa):
    rng = np.random.default_rng(0)
    model = dataclasses.replace(cv_premap.CascadeClassifier("person").model, refiner=random_refiner(rng))
    detector = model.detector()
    for _ in range(20):
        image = rng.integers(0, 256, (203, 317, 3), np.uint8)
        boxes = np.hstack([rng.uniform(-40, 330, (2, 2)), 2 ** rng.uniform(2, 7.5, (2, 2))])
        part = detector.grid.octaves(image)
        part.make_on_demand()
        found = detector.refiner.outputs(part, boxes)
        assert (found == detector.refiner.outputs(detector.grid.octaves(image), boxes)).all()
