"""Prints results as compact tables while they come, and keeps them all in a JSON file."""

import json
import time
from pathlib import Path
from typing import Any

NAME_WIDTH = 16
CELL_WIDTH = 7


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)


class Report:
    def __init__(self, path: Path) -> None:
        self.path, self.failures = path, 0
        self._sections: list[dict[str, Any]] = []
        self._header: list[str] = []
        self._start = time.monotonic()
        path.parent.mkdir(parents=True, exist_ok=True)

    def section(self, title: str) -> None:
        print(f"\n== {title} (at {time.monotonic() - self._start:.0f} s)", flush=True)
        self._sections.append({"title": title, "rows": []})
        self._header = []

    def row(self, name: str, cells: dict[str, Any], details: Any = None) -> None:
        """A line of a table, under a new header if it needs one. `details` are only saved."""
        if list(cells) != self._header:
            self._header = list(cells)
            self._print("", {key: key for key in cells})
        self._print(name, cells)
        self._save({"name": name} | cells | ({"details": details} if details else {}))

    def facts(self, name: str, facts: dict[str, Any]) -> None:
        print(f"{name}: {', '.join(f'{k} {_text(v)}' for k, v in facts.items())}", flush=True)
        self._save({"name": name} | facts)

    def failure(self, name: str, message: str) -> None:
        self.failures += 1
        print(f"{name}: FAILED: {' '.join(message.split())[:300]}", flush=True)
        self._save({"name": name, "failure": message})

    def _print(self, name: str, cells: dict[str, Any]) -> None:
        texts = [_text(value).rjust(max(len(key), CELL_WIDTH)) for key, value in cells.items()]
        print(name.ljust(NAME_WIDTH), *texts, flush=True)

    def _save(self, row: dict[str, Any]) -> None:
        # Rewritten each time, so that a run that is cut short keeps what it measured.
        self._sections[-1]["rows"].append(row)
        self.path.write_text(json.dumps(self._sections, indent=1, default=str))
