import itertools
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from blob_scenes import blob_scene, save_blob_model

import cv_premap
from cv_premap.datasets.images import write_image
from cv_premap.engine.threads import ordered_map
from cv_premap.errors import InputError

COUNT = 11


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return cv_premap.CascadeClassifier(save_blob_model(tmp_path_factory.mktemp("model") / "blob.xml"))


@pytest.fixture(scope="module")
def expected(model):
    results = plain(model.detect(blob_scene(index)) for index in range(COUNT))
    assert len({str(boxes) for boxes, _ in results}) == COUNT
    return results


@pytest.fixture
def inputs(tmp_path):
    """Arrays and paths in turn."""
    for index in range(COUNT):
        write_image(tmp_path / f"{index}.png", blob_scene(index))
    return [tmp_path / f"{index}.png" if index % 2 else blob_scene(index) for index in range(COUNT)]


def plain(results):
    return [(found.boxes.tolist(), found.scores.tolist()) for found in results]


def test_without_an_executor(model, inputs, expected):
    assert plain(cv_premap.detect_many(model, inputs)) == expected
    assert plain(cv_premap.detect_many(model, inputs[:1], min_score=1e9)) == [([], [])]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_in_processes(model, inputs, expected, method):
    cv_premap.setNumThreads(2)
    model.detect(np.tile(blob_scene(0), (6, 6, 1)))  # so that there are threads for a fork to lose
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as executor:
        assert plain(cv_premap.detect_many(model, inputs, executor=executor, chunk_size=3)) == expected
        assert plain([executor.submit(model.detect, blob_scene(0)).result(60)]) == expected[:1]


def test_on_a_dask_cluster(model, inputs, expected, tmp_path):
    from dask.distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        executor = client.get_executor(pure=False)
        assert plain(cv_premap.detect_many(model, inputs, executor=executor, chunk_size=2)) == expected


@pytest.mark.parametrize("threaded", [False, True])
def test_an_endless_source_that_reuses_its_buffer_is_read_lazily(model, expected, threaded):
    taken = itertools.count()

    def camera():
        buffer = blob_scene(0)
        while True:
            buffer[:] = blob_scene(next(taken))
            yield buffer

    with ThreadPoolExecutor(2) as executor:
        results = cv_premap.detect_many(model, camera(), executor=executor if threaded else None, ahead=4)
        assert plain(itertools.islice(results, COUNT)) == expected
        results.close()
    assert next(taken) <= COUNT + 3 * threaded


def test_an_unreadable_file_comes_in_its_turn(model, inputs, expected):
    inputs[3] = "missing.png"
    with ThreadPoolExecutor(2) as executor:
        results = cv_premap.detect_many(model, inputs, executor=executor, chunk_size=5)
        assert plain(itertools.islice(results, 3)) == expected[:3]
        with pytest.raises(InputError, match=r"missing\.png"):
            next(results)
    errors = []
    results = plain(cv_premap.detect_many(model, inputs, on_unreadable=errors.append))
    assert results == [*expected[:3], ([], []), *expected[4:]] and len(errors) == 1


def test_mistakes_are_refused_at_the_call(model):
    with pytest.raises(TypeError, match="in a list"):
        cv_premap.detect_many(model, "photo.jpg")
    with pytest.raises(TypeError, match="in a list"):
        cv_premap.detect_many(model, blob_scene(0))
    with pytest.raises(InputError, match=r"missing\.xml"):
        cv_premap.detect_many("missing.xml", [])


def test_order_survives_uneven_work_and_a_failing_source():
    def source():
        yield from (0.05, 0, 0.01)
        raise OSError

    results = []
    with ThreadPoolExecutor(3) as executor, pytest.raises(OSError):
        for result in ordered_map(lambda delay: time.sleep(delay) or delay, source(), executor, 5):
            results.append(result)
    assert results == [0.05, 0, 0.01]
