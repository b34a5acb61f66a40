"""A tiny model and pictures that it finds things in, for testing what is built on detection."""

import cv2
import numpy as np

from cv_premap.storage.files import write_storage


def save_blob_model(path):
    """A Haar cascade for a bright square in the middle of a dark 24x24 window."""

    def stage(feature, threshold):
        weak = {"internalNodes": [0, -1, feature, threshold], "leafValues": [-1.0, 1.0]}
        return {"maxWeakCount": 1, "stageThreshold": 0.0, "weakClassifiers": [weak]}

    tree = {
        "stageType": "BOOST",
        "featureType": "HAAR",
        "height": 24,
        "width": 24,
        "stageParams": {"maxWeakCount": 1},
        "featureParams": {"maxCatCount": 0},
        "stageNum": 1,
        "stages": [stage(0, 1.6)],
        "features": [{"rects": [[0, 0, 24, 24, -1.0], [6, 6, 12, 12, 4.0]], "tilted": 0}],
    }
    write_storage(path, "cascade", tree)
    return path


def blob_box(index):
    return [8 + 4 * (index % 24), 24, 48, 48]


def blob_scene(index):
    """A 160x96 BGR picture with one object, at `blob_box(index)`."""
    picture = np.full((96, 160, 3), 20, np.uint8)
    x, y, _, _ = blob_box(index)
    picture[y + 12 : y + 36, x + 12 : x + 36] = 230
    return picture


def write_video(path, count, codec="MJPG"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), 10, (160, 96))
    for index in range(count):
        writer.write(blob_scene(index))
    writer.release()


def read_video(path):
    video = cv2.VideoCapture(str(path))
    frames = []
    while (frame := video.read()[1]) is not None:
        frames.append(frame)
    return frames
