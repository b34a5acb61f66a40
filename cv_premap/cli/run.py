"""Run an unchanged Python script, and the processes that it starts, with cv2's cascade detector replaced."""

from __future__ import annotations

import argparse
import ctypes
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping

from cv_premap import startup
from cv_premap.compat.patching import UPGRADE_VARIABLE
from cv_premap.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--upgrade] (SCRIPT | COMMAND | -m MODULE) [ARGS...]"
    parser.add_argument(
        "--upgrade",
        action="store_true",
        help="use the bundled models in place of the stock face and full-body cascades and HOG's people",
    )
    parser.add_argument(
        "-m",
        dest="module",
        nargs=argparse.REMAINDER,
        help="a module to run as with python -m, and its arguments",
    )
    parser.add_argument(
        "script",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT",
        help="a script or a command on PATH, and its arguments",
    )


def run(args: argparse.Namespace) -> int:
    words = args.script[1:] if args.module is None and args.script[:1] == ["--"] else args.script
    if not (args.module or words):
        raise InputError("name a script or a command to run, or a module with -m")
    if args.module is None:
        command = [*_command_for(words[0]), *words[1:]]
    else:  # argparse hands a module's arguments from "--" on to the script
        command = [sys.executable, "-m", *args.module, *words]
    folders = [os.path.dirname(startup.__file__), os.environ.get("PYTHONPATH")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, folders))}
    environment[UPGRADE_VARIABLE] = str(int(args.upgrade))
    if os.name == "nt":  # exec there returns to the shell at once
        return run_to_end(command, environment)
    os.execve(command[0], command, environment)


def run_to_end(command: list[str], environment: Mapping[str, str]) -> int:
    """The console sends Ctrl-C to the child too, so what comes of it is left to the child."""
    for number in (signal.SIGINT, getattr(signal, "SIGBREAK", signal.SIGINT)):
        signal.signal(number, lambda *_: None)  # the child would inherit SIG_IGN
    return ctypes.c_int32(subprocess.call(command, env=environment)).value  # as sys.exit takes it


def _command_for(name: str) -> list[str]:
    program = shutil.which(name)
    if os.path.isfile(name):
        is_python = not (shutil.which(path := os.path.abspath(name)) and _is_other_program(name))
        return [sys.executable, name] if is_python else [path]
    if program and not os.path.isfile(os.path.join(name, "__main__.py")):
        return [sys.executable, program] if program.lower().endswith(".py") else [program]
    if os.path.exists(name):
        return [sys.executable, name]
    raise InputError("no such script, and no such command on PATH", name)


def _is_other_program(path: str) -> bool:
    """Whether an executable file is compiled, or a script in another language."""
    if path.lower().endswith((".py", ".pyw", ".pyc", ".pyz", ".zip")):
        return False
    with open(path, "rb") as file:
        start = file.readline(256)
    if start.startswith(b"#!"):
        return b"python" not in start
    return b"\0" in start or path.lower().endswith((".bat", ".cmd"))
