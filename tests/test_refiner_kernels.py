from dataclasses import replace

import numpy as np
import pytest
from premap_twin import texture
from refiner_twin import network_input, random_refiner, trained_outputs, two_step_model, whole_outputs

from cv_premap import CascadeClassifier, Detections, kernels
from cv_premap.boxes import paired_ious
from cv_premap.engine import threads
from cv_premap.engine.pyramid import Colours, make_pyramid
from cv_premap.engine.sizes import SizeLimits
from cv_premap.kernels import placing
from cv_premap.kernels.refiner_records import STYLE
from cv_premap.refiner.outputs import Heads, angle_targets, degrees_of, moved_boxes
from cv_premap.refiner.runner import RefinerRunner
from cv_premap.refiner.training import recipe
from cv_premap.refiner.training.loss import UNIT_BOX, Loss, Targets
from cv_premap.refiner.training.network import Factors, Parameters, Shard
from cv_premap.refiner.training.optimiser import orthogonalised
from cv_premap.refiner.wiring import DENSE, LayerShape, pixel_places

CROP = (24, 16)
BOX_PIXELS = np.divide(CROP, (1.3, 1.5))


def some_boxes(count):
    """Of all sizes, and often over the edge of a 150x110 picture."""
    rng = np.random.default_rng(1)
    sizes = np.geomspace(8, 90, count)[:, None] * rng.uniform(0.7, 1.3, (count, 2))
    return np.hstack([rng.uniform(0, (150, 110), (count, 2)) - sizes / 2, sizes])


def frames_around(pyramid, boxes):
    return placing.frames_around(boxes, tuple(BOX_PIXELS), pyramid.octaves(), pyramid.planes)


def kernel_inputs(pyramid, frames):
    styles, places = np.zeros(len(frames), STYLE), pixel_places(CROP)
    styles["contrast"], styles["colours"] = 1, (1, 0, 0, 1)
    inputs = np.empty((len(frames), places.shape[1], 4), np.int16)
    kernels.augmented_crops.cut(memoryview(pyramid), frames, styles, places, inputs.ravel())
    return inputs[:, : 17 * 25].reshape(-1, 17, 25, 4)


@pytest.mark.parametrize("colours", [Colours.OPPONENT, Colours.TONE])
def test_crops_are_those_of_the_twin(isa, colours):
    pyramid = make_pyramid(texture(0, 110, 150), colours, 3)
    frames = frames_around(pyramid, some_boxes(20))
    frames["across"][::2, 1], frames["down"][::2, 0] = 0.3, -0.2
    pixels = np.frombuffer(pyramid, np.uint8)
    assert len(set(frames["start"])) == 3
    for frame, inputs in zip(frames, kernel_inputs(pyramid, frames), strict=True):
        shape = frame["planes"], frame["height"], frame["width"]
        planes = pixels[frame["start"] :][: np.prod(shape)].reshape(shape)
        np.testing.assert_allclose(inputs, network_input(planes, frame, CROP), atol=1)


@pytest.mark.parametrize("count", [1, 8, 21])
def test_the_network_gives_exactly_the_twins_outputs(isa, count):
    refiner = random_refiner(np.random.default_rng(0), CROP, Heads(5, 7, True))
    pyramid, boxes = make_pyramid(texture(0, 110, 150), Colours.OPPONENT, 3), some_boxes(count)
    wanted = whole_outputs(refiner, kernel_inputs(pyramid, frames_around(pyramid, boxes)))
    assert wanted.std() > 0.1
    np.testing.assert_array_equal(RefinerRunner(refiner).outputs(pyramid, boxes), wanted)


def test_the_third_look_is_averaged_with_what_the_mirrored_picture_gives():
    image, width = texture(0, 112, 152), 152
    pyramid, mirrored = (make_pyramid(each, Colours.OPPONENT, 3) for each in (image, image[:, ::-1].copy()))
    refiner = replace(random_refiner(np.random.default_rng(0), CROP), least_sureness=-99.0)
    proposals = Detections(some_boxes(20), np.zeros(20))
    twice, thrice = (
        RefinerRunner(replace(refiner, checks_mirrored=checks)).candidates(pyramid, proposals, False).found
        for checks in (False, True)
    )

    def flipped(boxes):
        return np.column_stack([width - boxes[:, 0] - boxes[:, 2], boxes[:, 1:]])

    third = RefinerRunner(refiner).look(mirrored, twice.replace(boxes=flipped(twice.boxes)))
    assert np.abs(third.scores - twice.scores).mean() > 0.1
    np.testing.assert_allclose(thrice.scores, (twice.scores + third.scores) / 2, atol=0.01)
    np.testing.assert_allclose(thrice.boxes, (twice.boxes + flipped(third.boxes)) / 2, atol=0.1)


def test_outputs_are_equal_on_every_instruction_set_and_thread_count():
    refiners = [random_refiner(np.random.default_rng(0), crop) for crop in (CROP, (32, 40))]
    before, results = kernels.active(), []
    try:
        for isa in kernels.available():
            kernels.use(isa)
            for count in (1, 3):
                threads.setNumThreads(count)
                pyramid = make_pyramid(texture(0, 110, 150), Colours.OPPONENT, 3)
                results.append([RefinerRunner(each).outputs(pyramid, some_boxes(300)) for each in refiners])
    finally:
        kernels.use(before)
    for result in results:
        np.testing.assert_array_equal(result, results[0])


def test_no_neighbours_gives_a_box_for_every_proposal():
    model, image = two_step_model(1, ["a"]), texture(0, 110, 150)
    classifier = CascadeClassifier(replace(model, min_score=-1e6))
    detector = classifier.model.detector()
    plan = detector.plan((150, 110), model.scale_step, SizeLimits())
    proposals = detector.propose(detector.grid.octaves(image), plan)
    merged, unmerged = (classifier.detectMultiScale(image, minNeighbors=count) for count in (1, 0))
    assert len(merged) < len(unmerged) == len(proposals)


def test_the_networks_gradients_are_the_numerical_ones(isa):
    rng, crops = np.random.default_rng(0), 16
    shapes = [LayerShape(*shape) for shape in ((16, 2), (48, 1), (32, 2), (32, DENSE), (16, DENSE))]
    parameters = Parameters.initial(CROP, shapes, rng)
    for values in [parameters.weights[-1], *parameters.affine]:
        values += rng.normal(0, 0.2, values.shape)
    shard, factors = Shard(CROP, shapes, crops, parameters), list(map(Factors, parameters.weights))
    shard.inputs[:] = rng.normal(0, 256, len(shard.inputs))
    inputs = shard.inputs.reshape(crops, -1, 4)[:, : 17 * 25].reshape(crops, 17, 25, 4)
    twin = Parameters(*([values.astype(float) for values in part] for part in vars(parameters).values()))
    np.testing.assert_allclose(shard.forward(factors), trained_outputs(twin, shapes, inputs), atol=0.03)
    slopes = rng.normal(size=(crops, 16)).astype(np.float32)
    gradients = parameters.zeros()
    shard.backward(slopes, factors, gradients)
    for values, gradient in zip(twin.arrays(), gradients.arrays(), strict=True):
        # Along the gradient itself, where a wrong scale shows, and along another direction.
        for direction in (gradient, rng.normal(size=values.shape)):
            step = 1e-6 * direction.astype(float) / np.linalg.norm(direction)
            values += step
            above = (trained_outputs(twin, shapes, inputs) * slopes).sum()
            values -= 2 * step
            below = (trained_outputs(twin, shapes, inputs) * slopes).sum()
            values += step
            assert abs((above - below) / 2 - (gradient * step).sum()) < 0.02e-6 * np.linalg.norm(gradient)


def test_the_losss_gradient_is_the_numerical_one():
    rng, heads, count = np.random.default_rng(0), Heads(3, 2, True), 6
    values, weights = rng.normal(size=(count, heads.size)), rng.random((count, heads.size))
    values[:, heads.classes], weights[:, heads.classes] = (
        rng.dirichlet(np.ones(3), count),
        rng.random((count, 1)),
    )
    boxes = UNIT_BOX + rng.normal(0, 0.1, (count, 4))
    targets = Targets(values, weights, boxes, np.arange(count) < 4, np.zeros(count, bool))
    outputs = rng.normal(0, 0.5, (count, 32))
    quality = np.interp(
        paired_ious(moved_boxes(UNIT_BOX.repeat(count, axis=0), outputs.astype(np.float32)), boxes),
        recipe.QUALITY_IOUS,
        (0, 1),
    )

    def loss(outputs):
        errors, limit = np.abs(outputs[:, : heads.size] - values), recipe.SQUARED_ERRORS
        terms = weights * np.where(errors < limit, errors**2 / (2 * limit), errors - limit / 2)
        logits = outputs[:, heads.classes]
        log_chances = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        terms[:, heads.classes] = -(weights * values)[:, heads.classes] * log_chances
        terms[:, 0] = np.logaddexp(0, outputs[:, 0]) - quality * targets.is_object * outputs[:, 0]
        return terms.sum(axis=1)

    numerical = np.array([loss(outputs + step) - loss(outputs - step) for step in 1e-6 * np.eye(32)]).T / 2e-6
    np.testing.assert_allclose(Loss(heads).gradient(outputs, targets)[0], numerical, atol=1e-5)
    mirrored = Loss(heads).gradient(outputs, targets._replace(is_altered=np.ones(count, bool)))[0]
    assert not mirrored[:, np.r_[heads.classes, heads.points]].any()
    assert mirrored[:, heads.size : heads.size + 7].all()


@pytest.mark.parametrize("shape", [(300, 32), (36, 64)])
def test_an_orthogonalised_matrix_keeps_its_directions_with_singular_values_near_one(shape):
    rng = np.random.default_rng(0)
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    matrix = (left * np.geomspace(50, 2, min(shape))) @ right
    inner = left.T @ orthogonalised(matrix.astype(np.float32)) @ right.T
    np.testing.assert_allclose(inner, np.eye(min(shape)) * 0.95, atol=0.3)


def test_outputs_turn_back_into_boxes_and_angles():
    outputs = np.array([[0, 1, -2, 0, 0], [0, 0, 0, 5, -2.5], [0, 99, 0, 0, -99]], np.float32)
    moved = moved_boxes(np.array([[10.0, 20, 100, 50]] * 3), outputs)
    np.testing.assert_allclose(moved[:, :2] + moved[:, 2:] / 2, [(80, 25), (60, 45), (160, 45)])
    np.testing.assert_allclose(moved[:, 2:], (100, 50) * np.exp([(0, 0), (1, -0.5), (0, -1)]), rtol=0.002)
    degrees = np.arange(-175.0, 180, 10)
    np.testing.assert_allclose(degrees_of(angle_targets(np.radians(degrees))), degrees, atol=0.01)
