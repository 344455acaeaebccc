"""Reads and writes the JSON files of checkpoints and recordings."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def read_json(path: Path) -> Json:
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(path: Path, value: Json, *, compact: bool = False) -> None:
    layout = {"separators": (",", ":")} if compact else {"indent": 2}
    path.write_text(json.dumps(value, ensure_ascii=False, allow_nan=False, **layout) + "\n", encoding="utf-8")
