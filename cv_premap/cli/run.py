"""Run an unchanged Python script, and the processes that it starts, with cv2's cascade detector replaced."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys

from cv_premap import startup
from cv_premap.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (SCRIPT | -m MODULE) [ARGS...]"
    parser.add_argument(
        "-m",
        dest="module",
        nargs=argparse.REMAINDER,
        help="a module to run as with python -m, and its arguments",
    )
    parser.add_argument(
        "script", nargs=argparse.REMAINDER, metavar="SCRIPT", help="a script and its arguments"
    )


def run(args: argparse.Namespace) -> int:
    if not (args.module or args.script):
        raise InputError("name a script to run, or a module with -m")
    if args.module is None and not os.path.exists(args.script[0]):
        raise InputError("no such script", args.script[0])
    # argparse hands a module's arguments from "--" on to the script.
    command = [sys.executable, *([] if args.module is None else ["-m", *args.module]), *args.script]
    folders = [os.path.dirname(startup.__file__), os.environ.get("PYTHONPATH")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, folders))}
    if os.name == "nt":  # exec there returns to the shell at once
        return subprocess.call(command, env=environment)
    os.execve(sys.executable, command, environment)
