"""Turns plans, files and frames into the bodies of requests."""

import datetime
import io
import json
import math
import os
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

CHUNK_BYTES = 1 << 20
BATCH_ROWS = 1 << 16


def plain_value(value: Any) -> Any:
    """A value that JSON can carry. What it cannot carry exactly travels as a string."""
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers; its times would become integers
        is_time = getattr(getattr(value, "dtype", None), "kind", None) == "M"
        value = (value.astype(str) if is_time else value).tolist()
    match value:
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case int() if not -(2**63) <= value < 2**63:
            return str(value)
        case Decimal():
            return f"{value:f}"
        case datetime.date() | datetime.time():
            return value.isoformat()
        case Mapping():
            return {key: plain_value(item) for key, item in value.items()}
        case list() | tuple() | set() | frozenset() | range():
            return [plain_value(item) for item in value]
    return value


def plan_body(plan: Mapping[str, Any]) -> bytes:
    return json.dumps(plan, allow_nan=False).encode()


class Upload:
    """The chunks of a file or a frame, made afresh by each call, with a count of those sent."""

    def __init__(self, data: Any) -> None:
        self.headers: dict[str, str] = {}
        self._sent_bytes = 0
        if isinstance(data, str | os.PathLike):
            self._source = Path(data)
            self._size_bytes = self._source.stat().st_size
            if self._source.is_file():
                self.headers["Content-Length"] = str(self._size_bytes)
            if self._source.suffix.lower() in (".csv", ".tsv"):
                self.headers["Content-Type"] = "text/csv"
        else:
            table = table_of(data)
            self._source, self._size_bytes = table, table.nbytes

    def __call__(self) -> Iterator[bytes]:
        self._sent_bytes = 0
        is_file = isinstance(self._source, Path)
        for chunk in self._file_chunks() if is_file else _arrow_chunks(self._source):
            yield chunk
            self._sent_bytes += len(chunk)

    def progress(self) -> tuple[str, float]:
        share = self._sent_bytes / max(self._size_bytes, 1)
        return "uploading" if share < 1 else "storing", share

    def _file_chunks(self) -> Iterator[bytes]:
        with self._source.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk


def table_of(data: Any) -> pa.Table:
    if type(data).__module__.startswith("awkward"):
        import awkward

        return awkward.to_arrow_table(data, extensionarray=False)
    return pa.table(data)


def _arrow_chunks(table: pa.Table) -> Iterator[bytes]:
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        for batch in table.to_batches(BATCH_ROWS):
            writer.write_batch(batch)
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()
