"""Files that version 0.1.0 wrote, in format version 1, open with the results that it gave.

That release trained the models in tests/released on `noisy_scenes()`, and wrote down what they find in
scene.png. The checkpoint holds the first two stages of the HOG model. Never write these files again.
"""

import json
import math
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import cv_premap
from cv_premap.datasets.street import make_scene
from cv_premap.families.files import load_cascade

RELEASED = Path(__file__).parent / "released"


def noisy_scenes():
    rng = np.random.default_rng(0)
    scenes = [make_scene(rng) for _ in range(30)]
    return [
        (np.clip(image + rng.normal(0, 45, image.shape[:2])[..., None], 0, 255).astype(np.uint8), boxes)
        for image, boxes in scenes
    ]


@pytest.mark.parametrize("name", ["hog", "cov", "mirrored"])
def test_a_model_finds_the_same_before_and_after_saving_it_anew(name, tmp_path):
    old = cv_premap.CascadeClassifier(RELEASED / f"{name}.xml.gz")
    old.save(tmp_path / "new.xml")
    assert (tmp_path / "new.xml").read_text().count("<mirrorOf>") == 2 * (name == "mirrored")
    image = cv2.imread(str(RELEASED / "scene.png"))
    for classifier in (old, cv_premap.CascadeClassifier(tmp_path / "new.xml")):
        assert (classifier.model.names, classifier.model.options) == (("object",), {})
        for expected in json.loads((RELEASED / "detections.json").read_text())[name]:
            found = classifier.detect(image, -math.inf, **expected["limits"])
            assert found.boxes.tolist() == expected["boxes"]
            # The size bonus takes a logarithm, whose last bit may depend on the platform.
            assert found.scores.tolist() == pytest.approx(expected["scores"], rel=1e-12)


def test_a_checkpoint_resumes(tmp_path):
    folder = shutil.copytree(RELEASED / "checkpoint", tmp_path / "run")
    model = cv_premap.train(noisy_scenes(), data=folder, num_stages=3, num_neg=300, augment=10, seed=1)
    assert model.stage_count == 3
    released = load_cascade(RELEASED / "hog.xml.gz")
    for ours, theirs in zip(model.views[0].stages[:2], released.views[0].stages, strict=False):
        for field in ("block", "reference", "coefficients", "gain", "offset"):
            np.testing.assert_array_equal(ours[field], theirs[field])
    assert (folder / "stage1.xml").read_bytes() == (RELEASED / "checkpoint/stage1.xml").read_bytes()
