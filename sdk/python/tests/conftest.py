"""The tests run the real programs, which are in $CLAWRUN_TEST_BIN or else on PATH."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest


@pytest.fixture
def workspace(monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """The current directory: a repository with README.md and an untracked notes.txt, in a scratch home."""
    # Commands have a /tmp of their own, so a home cannot be there.
    parent = Path(os.environ.get("CLAWRUN_TEST_SCRATCH") or Path.home() / ".cache")
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="clawrun-", dir=parent) as scratch:
        if programs := os.environ.get("CLAWRUN_TEST_BIN"):
            monkeypatch.setenv("PATH", os.path.abspath(programs), prepend=os.pathsep)
        for name in list(os.environ):
            if name.startswith(("CLAWRUN_", "CLAUDE", "XDG_", "DBUS_", "GIT_")):
                monkeypatch.delenv(name)
        project = Path(scratch, "home", "project").resolve()
        project.mkdir(parents=True)
        monkeypatch.setenv("HOME", str(project.parent))
        monkeypatch.setenv("CLAWRUN_HOME", str(Path(scratch, "state")))
        monkeypatch.chdir(project)
        (project / "README.md").write_text("# Project\n")
        commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm Start"
        subprocess.run(commit, shell=True, check=True)
        (project / "notes.txt").write_text("The only copy of some notes.\n")
        variables = dict(os.environ)
        yield project
        subprocess.run(["clawrun", "stop"], env=variables, cwd="/", check=True, capture_output=True)


@pytest.fixture
def enforcing(workspace: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Policy holds what is risky, where by default it would only record it."""
    profile = workspace.parent.parent / "enforcing.toml"
    profile.write_text('[policy]\nmode = "enforce"\n')
    monkeypatch.setenv("CLAWRUN_PROFILE", str(profile))
