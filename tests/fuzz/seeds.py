"""Writes each target's first inputs from the tests, and words from the manual: seeds.py FOLDER"""

import ast
import hashlib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
LARGEST_BYTES = 4096


def parts(node: Any) -> Iterator[tuple[str, str]]:
    """The arrays and expressions in a plan, each with its target's name."""
    for item in node if isinstance(node, list) else []:
        yield from parts(item)
    for key, value in node.items() if isinstance(node, dict) else []:
        if key == "columns" and isinstance(value, dict):
            yield from (("array", json.dumps(array)) for array in value.values())
        elif key in ("filter", "select", "derive", "aggregate"):
            texts = value if isinstance(value, list) else [value]
            yield from (("expression", str(text)) for text in texts)
        else:
            yield from parts(value)


def seeds() -> Iterator[tuple[str, str]]:
    for path in (ROOT / "tests/cases").glob("*.jsonl"):
        for line in path.read_bytes().splitlines():
            plan = json.loads(line)["plan"]
            yield from [("plan", json.dumps(plan)), *parts(plan)]
    for node in ast.walk(ast.parse((ROOT / "tests/e2e/test_csv.py").read_bytes())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield "csv", node.value if "\n" in node.value else f"v\n{node.value}\n{node.value}\n"
    yield from (("cache", text) for text in ("000", "100", "222 12 34 56"))


def write_seeds(folder: Path) -> None:
    for target, text in seeds():
        if len(seed := text.encode(errors="replace")) <= LARGEST_BYTES:
            (folder / target).mkdir(parents=True, exist_ok=True)
            (folder / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def write_words(folder: Path) -> None:
    for target in ("plan", "expression", "array"):
        quoted = re.findall(r"`([^`\n]+)`", (ROOT / f"docs/{target}s.md").read_text("utf-8"))
        words = sorted(set(re.findall(r"[a-z][a-z_0-9]+\(?", " ".join(quoted))))
        (folder / f"{target}.words").write_text("".join(f'"{word}"\n' for word in words))


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
    write_words(Path(sys.argv[1]))
