"""The cv-premap command."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Sequence

from cv_premap.cli.guard import run_guarded
from cv_premap.video.names import source_name

# Each is a module of this package with add_arguments(parser) and run(args) -> int, imported only when used.
COMMANDS = {
    "train": "train a detector on labelled pictures",
    "detect": "find objects in pictures, folders, videos or a camera",
    "evaluate": "measure a model on annotated pictures",
    "inspect": "describe a model",
    "run": "run a Python script or a command with cv2.CascadeClassifier supplied by cv-premap",
    "demo": "train, evaluate and run a small detector on made-up pictures",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    return run_guarded("cv-premap", lambda: _dispatch(words))


def _dispatch(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="cv-premap",
        description="Fast boosted cascades for object detection.",
        epilog="For OpenCV's training flags, see cv-premap-traincascade and cv-premap-createsamples.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            module = importlib.import_module(f"cv_premap.cli.{name}")
            module.add_arguments(command)
            args, extra = command.parse_known_args(words[1:])
            if extra:
                command.error(f"unrecognized arguments: {' '.join(map(source_name, extra))}")
            return int(module.run(args))
    if parser.parse_args(words).version:
        from importlib.metadata import version

        print("cv-premap", version("cv-premap"))
        return 0
    parser.print_help(sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
