"""What the install and build checks share: running commands, and a table of named checks."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def run(*words: object, cwd: Path, capture: bool = False, **variables: object) -> str:
    """Runs a command with these extra environment variables, and raises if it fails."""
    command = [str(word) for word in words]
    print("+", shlex.join(command).partition("\n")[0][:200], flush=True)
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    output = subprocess.PIPE if capture else None
    return subprocess.run(command, cwd=cwd, env=environment, stdout=output, text=True, check=True).stdout


def run_checks(names: Iterable[str], check: Callable[[str], None]) -> None:
    """Runs all of them, lists how each went, and exits with 1 if any failed."""
    outcomes = {}
    for name in names:
        print(f"\n== {name}", flush=True)
        try:
            check(name)
            outcomes[name] = "ok"
        except (subprocess.CalledProcessError, AssertionError) as error:
            print(str(error)[-500:], file=sys.stderr)
            outcomes[name] = "FAILED"
    print("", *(f"{name}: {outcome}" for name, outcome in outcomes.items()), sep="\n")
    sys.exit("FAILED" in outcomes.values())
