"""cv-premap-traincascade from end to end, on Haar and LBP."""

import functools
import os
import re
import shutil
import signal
import subprocess
import sys
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
from stock_samples import needs_cv2_detector

import cv_premap
from cv_premap.cli import traincascade
from cv_premap.cli.traincascade import main
from cv_premap.compat.opencv_flags import parse_flags
from cv_premap.datasets.images import write_image
from cv_premap.datasets.vec import write_vec
from cv_premap.families.files import load_cascade
from cv_premap.storage.files import read_storage

SIDE = 16
COMMAND = [sys.executable, "-m", "cv_premap.cli.traincascade"]


def clutter(rng, height, width):
    noise = cv2.GaussianBlur(rng.normal(0, 1, (height, width)), (0, 0), 1.2)
    return 128 + 190 * noise


def ring(rng, contrast=55):
    y, x = np.mgrid[:SIDE, :SIDE] - 7.5 + rng.uniform(-0.7, 0.7, (2, 1, 1))
    return clutter(rng, SIDE, SIDE) - 20 + contrast * np.exp(-((np.hypot(x, y) - 5) ** 2) / 3)


def as_bytes(picture):
    return np.clip(picture, 0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("rings"), np.random.default_rng(0)
    write_vec(folder / "rings.vec", as_bytes([ring(rng) for _ in range(400)]))
    (folder / "bg").mkdir()
    for index in range(24):
        write_image(folder / "bg" / f"{index}.png", as_bytes(clutter(rng, 120, 150)))
    (folder / "bg.txt").write_text("".join(f"bg/{index}.png\n" for index in range(24)))
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new" / "out"


@pytest.fixture
def words(data, out):
    def with_flags(flags="", **sources):
        sources = {"data": out, "vec": data / "rings.vec", "bg": data / "bg.txt", **sources}
        usual = {"-w": SIDE, "-h": SIDE, "-numPos": 250, "-numNeg": 200, "-numStages": 3}
        pairs = [(f"-{name}", path) for name, path in sources.items() if path]
        pairs += [pair for pair in usual.items() if pair[0] not in flags.split()]
        return [str(word) for pair in pairs for word in pair] + flags.split()

    return with_flags


@pytest.fixture
def run(words, capsys):
    def run_command(flags="", code=0, **sources):
        result, output = main(words(flags, **sources)), capsys.readouterr()
        assert result == code, output.err
        return output

    return run_command


def stage_count(folder):
    return len(load_cascade(folder / "cascade.xml").stage_sizes)


def cascade_bytes(folder):
    return (folder / "cascade.xml").read_bytes()


@pytest.mark.parametrize(
    "flags", ["", "-featureType LBP", "-mode ALL -bt RAB -maxDepth 2", "-mode CORE -bt DAB -baseFormatSave"]
)
@needs_cv2_detector
def test_stock_opencv_finds_the_object_with_the_same_boxes(run, out, flags):
    run(f"-numStages 6 -numNeg 800 {flags}")
    rng = np.random.default_rng(1)
    scene = clutter(rng, 70, 400)
    corners = [(20 + 38 * index, 10 + 4 * index) for index in range(10)]
    for x, y in corners:
        scene[y : y + SIDE, x : x + SIDE] = ring(rng, contrast=90)
    scene = as_bytes(scene)
    path = str(out / "cascade.xml")
    stock, ours = (
        maker(path).detectMultiScale(scene, 1.1, 0)
        for maker in (cv2.CascadeClassifier, cv_premap.CascadeClassifier)
    )
    assert sorted(stock.tolist()) == sorted(ours.tolist())
    # OpenCV skips the window after each that stage 0 rejects, so the exact one may go unvisited.
    assert sum(np.abs(stock - [x, y, SIDE, SIDE]).max(axis=1).min() <= 2 for x, y in corners) >= 7
    assert len(stock) < 1500  # of some 30,000 windows, after six stages
    assert ("opencv-haar-classifier" in (out / "cascade.xml").read_text()) == ("-baseFormatSave" in flags)


def test_the_log_has_opencvs_lines(run):
    log = run().out
    assert "\r" not in log
    assert log.startswith("PARAMETERS:\ncascadeDirName: ")
    assert "precalcValBufSize[Mb] : 1024\n" in log and "maxWeakCount: 100\nmode: BASIC\n" in log
    assert "[16,16] : 32384\nRead " in log
    rule = r"\+----\+---------\+---------\+\n"
    stage = (
        r"\n===== TRAINING (\d)-stage =====\n<BEGIN\nPOS count : consumed   250 : 2\d\d\n"
        r"NEG count : acceptanceRatio    200 : [\d.]+\nPrecalculation time: \d+\n"
        rf"{rule}\|  N \|    HR   \|    FA   \|\n{rule}(?:\|[ \d]{{4}}\|[ \d.]{{9}}\|[ \d.]{{9}}\|\n{rule})+"
        r"END>\nTraining until now has taken 0 days 0 hours 0 minutes \d+ seconds.\n"
    )
    assert re.findall(stage, log) == ["0", "1", "2"]
    assert re.search(r"It finds (1[789]|20) of 20 positives", log)


@pytest.mark.parametrize("flags", ["", "-featureType LBP"])
def test_threads_and_resuming_change_nothing(run, tmp_path, out, flags):
    run(f"{flags} -numThreads 1", data=tmp_path / "whole")
    run(f"{flags} -numThreads 3 -numStages 2")
    assert "Stages 0-1 are loaded" in run("-numThreads 2").out  # the feature type comes from the folder
    assert cascade_bytes(out) == cascade_bytes(tmp_path / "whole")


def test_fewer_stages_give_a_shorter_cascade_and_keep_the_rest(run, out):
    run()
    assert "TRAINING" not in run("-numStages 1").out
    assert stage_count(out) == 1 and (out / "stage2.xml").exists()


def test_a_stage_beyond_a_gap_is_not_resumed(run, out):
    run()
    (out / "stage1.xml").unlink()
    run("-numStages 2 -seed 1")
    assert "Stages 0-1 are loaded" in run().out and (out / "stage2.xml.old").exists()


def test_contradictions_are_errors(run, out):
    run("-numStages 1 -minHitRate 0.99")
    before = cascade_bytes(out)
    message = run("-featureType LBP -w 20 -minHitRate 0.99", code=1).err
    assert "-featureType is LBP here but HAAR there" in message and "-w is 20 here but 16 there" in message
    assert "-minHitRate" not in message and cascade_bytes(out) == before


@pytest.mark.parametrize("name", ["stage1.xml", "params.xml"])
def test_a_damaged_checkpoint_is_named(run, out, name):
    run("-numStages 2")
    (out / name).write_bytes((out / name).read_bytes()[:150])
    assert name in run(code=1).err


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -9), ("SIGINT", 130)])
@needs_cv2_detector
def test_a_stopped_run_leaves_a_cascade_and_resumes(run, words, out, name, code):
    command = COMMAND + words("-numStages 40 -minHitRate 0.9999 -maxFalseAlarmRate 0.7")
    # A shell starts background jobs with SIGINT ignored, and the trainer would inherit that from the tests.
    heed_interrupts = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=heed_interrupts, **pipes) as process:
        next(line for line in process.stdout if "TRAINING 2-stage" in line)
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.communicate()[1] and process.returncode == code
    count = stage_count(out)
    assert count >= 2 and not cv2.CascadeClassifier(str(out / "cascade.xml")).empty()
    assert f"Stages 0-{count - 1} are loaded" in run(f"-numStages {count + 6}").out
    assert stage_count(out) > count


def test_a_full_disk_keeps_the_cascade_so_far(run, words, out):
    resource = pytest.importorskip("resource")
    run("-numStages 2")
    before = cascade_bytes(out)

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), len(before)))

    result = subprocess.run(COMMAND + words(), capture_output=True, text=True, preexec_fn=fill_disk)
    assert result.returncode == 1 and "cascade.xml" in result.stderr and "Traceback" not in result.stderr
    assert cascade_bytes(out) == before and not list(out.glob("*.tmp"))
    run()
    assert stage_count(out) == 3


def test_running_out_of_negatives_ends_well(run, data, tmp_path, out):
    (tmp_path / "one.txt").write_text(str(data / "bg" / "0.png"))
    log = run("-numStages 40", bg=tmp_path / "one.txt").out
    assert 1 < stage_count(out) < 40 and "more backgrounds" in log.lower()


def test_the_break_value_stops_training(run, out):
    log = run("-numStages 12 -acceptanceRatioBreakValue 0.05").out
    *earlier, last = map(float, re.findall(r"acceptanceRatio    \d+ : (\S+)", log))
    assert last <= 0.05 < min(earlier) and stage_count(out) == len(earlier)


def test_too_high_a_count_uses_every_positive(run, out):
    output = run("-numPos 5000")
    assert "-numPos" in output.err and stage_count(out) == 3
    assert int(re.search(r"POS count : consumed   (\d+)", output.out)[1]) >= 360


def test_very_low_counts_are_honoured(run):
    log = run("-numPos 6 -numNeg 6 -numStages 1").out
    assert "consumed   6 : 6" in log and "acceptanceRatio    6 : 1" in log and "END>" in log


def test_a_messy_list_trains_the_same_cascade(run, data, tmp_path, out):
    shutil.copytree(data / "bg", tmp_path / "hinter gründe")
    lines = [f"hinter gründe\\{index}.png\t\r\n\r\n" for index in range(24)]
    (tmp_path / "messy.txt").write_bytes("".join(lines).encode("utf-8-sig"))
    run(bg=tmp_path / "messy.txt")
    run(data=tmp_path / "clean")
    assert cascade_bytes(out) == cascade_bytes(tmp_path / "clean")


def test_unreadable_backgrounds_are_named_and_passed_over(run, data, tmp_path):
    (tmp_path / "broken.png").write_text("no picture")
    (tmp_path / "bg.txt").write_text(f"{data}/bg/0.png\nbroken.png\nabsent.png\n{data}/bg/1.png\n")
    notes = run(bg=tmp_path / "bg.txt").err
    assert re.search(r"bg.txt:2: .*broken.png", notes) and re.search(r"bg.txt:3: .*absent.png", notes)


def test_flat_samples_are_explained(run, tmp_path):
    (tmp_path / "flat").mkdir()
    write_image(tmp_path / "flat" / "wall.png", np.full((80, 80), 90, np.uint8))
    assert "backgrounds are too flat" in run(bg=tmp_path / "flat").err
    write_vec(tmp_path / "faint.vec", as_bytes([ring(np.random.default_rng(n)) / 20 for n in range(40)]))
    assert "standard deviation is 10" in run(code=1, vec=tmp_path / "faint.vec", data=tmp_path / "faint").err


def test_old_tutorials_run(words, capsys, out):
    sources = words()[:6]
    line = "-w 16 -h 16 -npos 90.5 -nneg 50 -nstages 2 -minhitrate 1"
    line += " -maxfalsealarm 0.4 -nonsym -mem 0 -numThreads -1 -MODE all"
    assert main(sources + line.split()) == 0
    output = capsys.readouterr()
    for flag in (
        "-npos",
        "90.5",
        "-nstages",
        "-minHitRate 1",
        "-maxfalsealarm",
        "-nonsym",
        "-mem",
        "-numThreads",
        "-MODE",
    ):
        assert flag in output.err
    params = read_storage(out / "params.xml")[1]
    assert (params["stageParams"]["maxFalseAlarm"], params["featureParams"]["mode"]) == (0.4, "ALL")
    assert "consumed   90 : 90" in output.out and stage_count(out) == 2


@pytest.mark.parametrize(
    ("flags", "sources", "message"),
    [
        ("-numStage 2", {}, "the nearest is -numStages"),
        ("-w 24 -h 24", {}, "256.*24x24|24x24.*256"),
        ("-minHitRate 2", {}, "-minHitRate must be"),
        ("", {"data": None}, "-data is missing"),
        ("", {"vec": None}, "one of -vec and -info"),
        ("", {"vec": "absent.vec"}, "absent.vec"),
        ("", {"bg": "absent.txt"}, "absent.txt"),
        ("", {"bg": None}, "-bg"),
        ("", {"data": __file__}, "-data needs a folder"),
        ("", {"data": f"{__file__}/out"}, "needs a folder" if os.name == "nt" else "cannot be written"),
    ],
)
def test_failures_give_one_message_before_any_work(run, flags, sources, message):
    output = run(flags, code=1, **sources)
    assert re.search(message, output.err) and output.err.count("\n") == 1 and "TRAINING" not in output.out


def test_a_switch_that_is_on_by_default_can_be_turned_off():
    assert parse_flags(["-refineRefs", "0", "-mirror"], traincascade.flags()).values == {
        "refine_refs": 0,
        "mirror": True,
    }
    assert parse_flags(["-refineRefs"], traincascade.flags()).values == {"refine_refs": 1}


def test_usage(capsys):
    assert (main([]), main(["--help"])) == (2, 0)
    assert "-acceptanceRatioBreakValue" in capsys.readouterr().out


@pytest.mark.skipif(sys.platform == "win32", reason="needs angle brackets in file names")
def test_the_report_stands_alone_and_keeps_names_as_text(run, data, tmp_path, out):
    name = "<script>\"&'$title"
    (tmp_path / "bg").mkdir()
    for path in (data / "bg").iterdir():
        shutil.copy(path, tmp_path / "bg" / f"{name}{path.name}")
    run("-numStages 2", bg=tmp_path / "bg")
    run(bg=tmp_path / "bg")
    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    page.handle_data = texts.append
    page.feed((out / "report.html").read_text("utf-8"))
    names = [tag for tag, _ in tags]
    assert any(name in text for text in texts) and not {"script", "link", "a"} & set(names)
    assert names.count("svg") == 1 and names.count("tr") == 1 + 3 and names.count("img") > 10
    assert {"Weak classifiers in a stage", "Share of positives that pass up to a stage"} <= set(texts)
    assert all(attributes["src"].startswith("data:") for tag, attributes in tags if tag == "img")


@needs_cv2_detector
def test_a_run_that_opencv_left_resumes(run, shared, out):
    shutil.copytree(shared / "files/runs/haar_all_interrupted", out, copy_function=shutil.copyfile)
    out.chmod(0o755)
    faces = shared / "data/faces"
    sources = {"vec": None, "info": faces / "train.info", "bg": faces / "train-bg.txt"}
    assert "-mode is BASIC here but ALL there" in run("-w 20 -h 20 -mode BASIC", code=1, **sources).err
    log = run("-w 20 -h 20 -numStages 17 -minHitRate 0.97999", **sources).out
    assert "Stages 0-16 are loaded" in log and stage_count(out) == 17 and "may have seen" in log
    assert not cv2.CascadeClassifier(str(out / "cascade.xml")).empty()


@pytest.mark.parametrize(("words", "value"), [("-refine 0", 0), ("-refine 1", 1), ("-refine -seed 3", 1)])
def test_the_refiner_is_switched_off_and_on(words, value):
    assert parse_flags(words.split(), traincascade.flags()).values["refine"] == value
