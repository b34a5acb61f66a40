"""What the install and build checks share: running commands, and a table of named checks."""

from __future__ import annotations

import ast
import os
import re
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


def requirements(key: str) -> list[str]:
    """A list in pyproject.toml, without its conditions."""
    text = (CHECKOUT / "pyproject.toml").read_text("utf-8")
    listed = ast.literal_eval(re.search(rf"^{key} = (\[.*?\])$", text, re.M | re.S)[1])
    return [requirement.partition(";")[0] for requirement in listed]


def install_system_packages(*names: str) -> None:
    """Installs those of these Debian or Ubuntu packages that are missing."""
    if subprocess.run(["dpkg", "--status", *names], capture_output=True).returncode:
        apt = ["apt-get", "-qq"] if os.getuid() == 0 else ["sudo", "apt-get", "-qq"]
        run(*apt, "update", cwd=CHECKOUT)
        run(*apt, "install", "-y", "--no-install-recommends", *names, cwd=CHECKOUT)


def write_script(path: Path, commands: str) -> Path:
    """A script that starts an emulated Python, which is too slow to compile its modules at every start."""
    path.write_text(f"#!/bin/bash\nunset PYTHONDONTWRITEBYTECODE\n{commands}\n")
    path.chmod(0o755)
    return path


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
