"""Turns clawrun's JSON into this package's types. Keys that a later release adds are ignored."""

import base64
import os
import re
from dataclasses import fields
from datetime import datetime
from typing import Any, TypeAlias

from clawrun._errors import ClawrunError, ConflictError, DeniedError, HeldError, UnknownIdError, UsageError
from clawrun._types import Change, Conflict, Operation, Rollback, Summary, Verdict

Json: TypeAlias = dict[str, Any]

_ERRORS: dict[str, type[ClawrunError]] = {
    "usage": UsageError,
    "unknown_id": UnknownIdError,
    "expired": UnknownIdError,
    "conflict": ConflictError,
    "held": HeldError,
    "denied": DeniedError,
}


def error(data: Json) -> ClawrunError:
    conflicts = tuple(
        Conflict(path=each["path"], reason=each["reason"], operation=each.get("operation"))
        for each in data.get("conflicts", ())
    )
    kind = data["kind"]
    return _ERRORS.get(kind, ClawrunError)(data["message"], kind, conflicts, data.get("needs_terminal", False))


def operation(data: Json) -> Operation:
    return Operation(
        id=data["id"],
        kind=data["kind"],
        state=data["state"],
        mode=data.get("mode"),
        workspace=data["workspace"],
        dir=data.get("dir"),
        command=data["command"],
        run=data.get("run"),
        request=data.get("request"),
        intent=data.get("intent"),
        exit_code=data["exit_code"],
        started=_time(data["started"]),
        duration_ms=data["duration_ms"],
        reason=data.get("reason"),
        verdict=_verdict(data["verdict"]) if "verdict" in data else None,
        reverts=tuple(data.get("reverts", ())),
        rolled_back_by=data.get("rolled_back_by"),
        split_from=data.get("split_from"),
        not_undone=tuple(data.get("not_undone", ())),
        summary=_summary(data["summary"]),
        changes=tuple(map(_change, data["changes"])) if "changes" in data else None,
        sudo_output=data.get("sudo", {}).get("output"),
    )


def rollback(data: Json) -> Rollback:
    return Rollback(
        result=data["result"],
        id=data.get("id"),
        reverts=tuple(data["reverts"] or ()),
        summary=_summary(data["summary"]),
        changes=tuple(map(_change, data["changes"])),
        merged=tuple(data.get("merged", ())),
        overwritten=tuple(data.get("overwritten", ())),
        not_undone=tuple(data.get("not_undone", ())),
    )


def _summary(data: Json) -> Summary:
    return Summary(**{kind.name: data[kind.name] for kind in fields(Summary)})


def _verdict(data: Json) -> Verdict:
    return Verdict(decision=data["decision"], risk=data["risk"], reason=data["reason"], asked_by=data.get("asked_by"))


def _change(data: Json) -> Change:
    return Change(
        path=_name(data, "path"),
        change=data["change"],
        type=data["type"],
        renamed_from=_name(data, "from") or None,
        database=data.get("database"),
    )


def _name(data: Json, key: str) -> str:
    exact = data.get(f"{key}_base64")
    return os.fsdecode(base64.b64decode(exact)) if exact else str(data.get(key, ""))


def _time(text: str) -> datetime:
    # Python 3.10 reads neither a Z nor a fraction of up to nine digits.
    text = re.sub(r"\.\d+", lambda fraction: fraction[0][:7].ljust(7, "0"), text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
