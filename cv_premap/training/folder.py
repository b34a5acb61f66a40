"""The guard of a training folder: one run at a time, no stages from other positives, and no model lost."""

from __future__ import annotations

import hashlib
import itertools
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cv_premap.errors import InputError
from cv_premap.storage.atomic import write_atomically
from cv_premap.storage.files import FilePath, read_storage, write_storage
from cv_premap.training.fingerprint import Fingerprint
from cv_premap.training.log import TrainingLog

_EARLIER_RUN = "earlier-run-{}"
# What a run writes, besides cascade.xml and run.xml. Anything else in the folder is the user's.
_RUN_FILES = re.compile(
    r"(params|unfinished-cascade)\.xml|stage\d+\.xml(\.old)?|view\d+|refiner\.npz|report\.html"
)


@contextmanager
def open_folder(path: FilePath, log: TrainingLog) -> Iterator[TrainingFolder]:
    """Makes the folder if it is missing, and keeps other runs out of it until the block ends."""
    from filelock import FileLock, Timeout

    folder = Path(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\0")
    except FileExistsError:
        raise InputError("this is a file, but --out or -data needs a folder", path) from None
    except OSError as error:
        raise InputError(f"the training folder cannot be written ({error.strerror})", path) from None
    # The system releases this lock however the process ends, so a killed run never blocks the next.
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        problem = "another run is training in this folder; wait for it to end, or give another folder"
        raise InputError(problem, path) from None
    with lock:
        yield TrainingFolder(folder, log)


class TrainingFolder:
    """Keeps run.xml, which holds digests of the run's positives and of the cascade.xml that it last wrote."""

    def __init__(self, path: Path, log: TrainingLog) -> None:
        self.path = path
        self.cascade_path = path / "cascade.xml"
        self.report_path = path / "report.html"
        self.is_outdated = False  # the checkpoint is of other positives, and is yet to be set aside
        self.held_back_may_be_seen = False
        self._unfinished_path = path / "unfinished-cascade.xml"
        self._record_path = path / "run.xml"
        self._log = log
        self._saved = self._read_record()
        self._record = dict(self._saved)

    def expect(self, fingerprint: Fingerprint) -> None:
        """Compares this run's positives with those of the checkpoint. Nothing is written yet."""
        own = {"classes": fingerprint.classes, "positives": fingerprint.positives}
        changed = [name for name, digest in own.items() if self._saved.get(name, digest) != digest]
        self._record |= own
        if changed and (self._run_files() or self.cascade_path.exists()):
            self.is_outdated, earlier = True, self._unused(_EARLIER_RUN)
            self._log.note(
                f"the {changed[0]} have changed since the last run in this folder, so training starts "
                f"afresh. With the first new stage, the old run is set aside in {earlier}"
            )
        if any(self.path.glob("[0-9]*/AdaBoostCARTHaarClassifier.txt")) and not self._run_files():
            self._log.note(
                "the haartraining stages in this folder cannot be resumed. They are left as they are and "
                "not used, so the cascade is trained from stage 0"
            )

    def expect_held_back(self, digest: str) -> None:
        """Compares the held-back pictures with those that the checkpoint's stages were kept from."""
        resumes = not self.is_outdated and any(
            [*self.path.glob("stage0.xml"), *self.path.glob("view*/stage0.xml")]
        )
        self.held_back_may_be_seen = resumes and self._saved.get("heldBack") != digest
        self._record["heldBack"] = "various" if self.held_back_may_be_seen else digest

    def claim(self) -> None:
        """Comes before each write. Until the first, a run that fails has changed nothing."""
        if self.is_outdated:
            self._set_aside()
        if self._record != self._saved:
            write_storage(self._record_path, "run", self._record)
            self._saved = dict(self._record)

    def save_cascade(self, write: Callable[[Path], None], *, finished: bool) -> None:
        """Calls `write` with the file that this model belongs in."""
        self.claim()
        if not finished and self.cascade_path.exists() and not self._holds("unfinished"):
            write(self._unfinished_path)
            return
        if self.cascade_path.exists() and not (self._holds("finished") or self._holds("unfinished")):
            copy = self._unused("earlier-cascade-{}.xml")
            write_atomically(copy, self.cascade_path.read_bytes())
            self._log.note(f"the cascade.xml that was in this folder is kept as {copy}")
        write(self.cascade_path)
        # After a kill at this point the new file passes for somebody else's, which errs on the safe side.
        self._record["finished" if finished else "unfinished"] = self._cascade_digest()
        self._record.pop("unfinished" if finished else "finished", None)
        self.claim()
        self._unfinished_path.unlink(missing_ok=True)

    def _holds(self, state: str) -> bool:
        """Whether cascade.xml is a file that training wrote, in this state."""
        return self.cascade_path.exists() and self._record.get(state) == self._cascade_digest()

    def _cascade_digest(self) -> str:
        return f"sha256:{hashlib.sha256(self.cascade_path.read_bytes()).hexdigest()}"

    def _set_aside(self) -> None:
        """Copies before it deletes, so that the old run is whole in one place or the other at any moment."""
        earlier, files = self._unused(_EARLIER_RUN), self._run_files()
        earlier.mkdir()
        for path in filter(Path.exists, [*files, self.cascade_path, self._record_path]):
            (shutil.copytree if path.is_dir() else shutil.copy2)(path, earlier / path.name)
        # Stages without their params.xml would be an error, so that goes last.
        for path in sorted(files, key=lambda path: path.name == "params.xml"):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        if self._holds("unfinished"):
            self.cascade_path.unlink()
        self.is_outdated = False

    def _run_files(self) -> list[Path]:
        named = [path for path in self.path.iterdir() if _RUN_FILES.fullmatch(path.name)]
        # A folder of pictures may be called view1 too.
        return [path for path in named if not path.is_dir() or (path / "params.xml").exists()]

    def _unused(self, pattern: str) -> Path:
        paths = (self.path / pattern.format(number) for number in itertools.count(1))
        return next(path for path in paths if not path.exists())

    def _read_record(self) -> dict[str, str]:
        if not self._record_path.exists():
            return {}
        remedy = "delete the file to resume, if the positives are still the same"
        try:
            name, tree = read_storage(self._record_path)
        except InputError as error:
            raise InputError(f"{error}; {remedy}") from None
        if name != "run" or not isinstance(tree, dict):
            raise InputError(
                "training keeps its own record under this name; move the file", self._record_path
            )
        return tree
