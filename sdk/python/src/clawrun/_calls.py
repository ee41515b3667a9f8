"""Keeps tool calls across a pause, for a framework whose saved state has no room for them."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile
import time
from pathlib import Path
from typing import TypedDict, cast

from clawrun._shell import Outcome, Request

KEPT_SECONDS = 30 * 24 * 3600


class Call(TypedDict):
    """One tool call of a model."""

    request: Request
    command: str | None
    outcome: Outcome | None
    # The framework's answer to this ID is about this call, and not an earlier one.
    answerable: bool
    paused: bool


class Calls:
    """One file for each call, in the state directory, which commands can neither read nor change."""

    def __init__(self, cwd: str) -> None:
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        self._home = Path(os.environ.get("CLAWRUN_HOME") or Path(state, "clawrun")).absolute()
        self._dir = self._home / "python-calls"
        self._cwd = cwd
        self._pruned = 0.0

    def load(self, call_id: str, prompt: str | None) -> Call | None:
        """Return a call, or None if its file is gone or damaged."""
        return _read(self._path(call_id, prompt))

    def find(self, call_id: str) -> list[Call]:
        """Return the calls with this ID in any conversation."""
        paths = self._dir.glob(f"{_digest(self._cwd, call_id)}-*")
        return [call for call in map(_read, paths) if call]

    def save(self, call_id: str, prompt: str | None, call: Call) -> None:
        """Replace a call's file in one step."""
        self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._dir.mkdir(mode=0o700, exist_ok=True)
        self._prune()
        with tempfile.NamedTemporaryFile("w", dir=self._dir, delete=False) as file:
            json.dump(call, file)
            if call["paused"]:
                file.flush()
                os.fsync(file.fileno())
        os.replace(file.name, self._path(call_id, prompt))

    def forget(self, call_id: str, prompt: str | None) -> None:
        """Remove a call's file."""
        self._path(call_id, prompt).unlink(missing_ok=True)

    def _path(self, call_id: str, prompt: str | None) -> Path:
        # Some models number their calls anew in each conversation, so the ID alone is not enough.
        return self._dir / f"{_digest(self._cwd, call_id)}-{_digest(prompt)}"

    def _prune(self) -> None:
        now = time.time()
        if now - self._pruned < 3600:
            return
        self._pruned = now
        for path in self._dir.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if now - path.stat().st_mtime > KEPT_SECONDS:
                    path.unlink()


def _digest(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _read(path: Path) -> Call | None:
    try:
        return cast(Call, json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        return None
