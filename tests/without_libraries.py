"""What must work with NumPy and OpenCV alone. Start it with `cv-premap run`, and give it a portrait."""

import sys

import cv2

import cv_premap

photo = cv2.imread(sys.argv[1])
assert cv2.CascadeClassifier is cv_premap.CascadeClassifier
assert len(cv2.CascadeClassifier("face").detectMultiScale(photo)) == 1
for name in ("person", "car", "face"):
    found = cv_premap.CascadeClassifier(name).detect(photo)
assert (cv_premap.draw(photo, found) != photo).any()
tracker = cv_premap.Tracker("face")
assert [tracker.update(photo[:, shift : shift + 480]).ids.tolist() for shift in (0, 8, 16)] == [[1]] * 3
print("works")
