import cv2
import numpy as np
import pytest

from cv_premap.engine.pyramid import LAYER, Colours, cut_layers, make_pyramid


def layer(width, height, ratio_x=1.0, ratio_y=1.0, left=0, top=0, level=0):
    return np.array([(ratio_x, ratio_y, left, top, level, width, height, 1)], LAYER)


def test_layers_equal_exact_bilinear_resize(isa):
    rng = np.random.default_rng(0)
    sizes = [(391, 391, 256, 256), (1, 1, 5, 5), (700, 9, 3, 2), (128, 64, 64, 32)]
    for source_w, source_h, w, h in sizes + rng.integers(1, 300, (300, 4)).tolist():
        image = rng.integers(0, 256, (source_h, source_w), np.uint8)
        ours = cut_layers(
            make_pyramid(image, Colours.GREY), layer(w, h, 1 / (w / source_w), 1 / (h / source_h))
        )
        np.testing.assert_array_equal(
            ours[0, 0], cv2.resize(image, (w, h), interpolation=cv2.INTER_LINEAR_EXACT)
        )


@pytest.mark.parametrize("channels", [3, 4])
def test_grey_is_opencvs(isa, channels):
    image = np.random.default_rng(1).integers(0, 256, (40, 601, channels), np.uint8)[::-1, ::2]
    ours = cut_layers(make_pyramid(image, Colours.GREY), layer(301, 40))
    np.testing.assert_array_equal(ours[0, 0], cv2.cvtColor(image[..., :3].copy(), cv2.COLOR_BGR2GRAY))


def test_opponent_planes_and_their_halves(isa):
    image = np.random.default_rng(2).integers(0, 256, (75, 531, 3), np.uint8)
    blue, green, red = np.rint(np.sqrt(255.0 * image)).astype(int).transpose(2, 0, 1)
    planes = np.clip(
        [(blue + 2 * green + red + 2) // 4, 2 * green - red - blue + 128, red - blue + 128], 0, 255
    )
    pyramid = make_pyramid(image, Colours.OPPONENT, levels=3)
    for level in range(3):
        height, width = planes.shape[1:]
        np.testing.assert_array_equal(cut_layers(pyramid, layer(width, height, level=level))[0], planes)
        even = planes[:, : height // 2 * 2, : width // 2 * 2]
        planes = (even.reshape(3, height // 2, 2, width // 2, 2).sum((2, 4)) + 2) // 4


def test_padding_repeats_the_edge(isa):
    image = np.random.default_rng(3).integers(0, 256, (20, 30), np.uint8)
    padded = cut_layers(make_pyramid(image, Colours.GREY), layer(110, 100, left=-40, top=-40))
    np.testing.assert_array_equal(padded[0, 0], np.pad(image, 40, mode="edge"))
