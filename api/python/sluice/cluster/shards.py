"""Divides a table's data into runs of rows that a worker can load, and load again."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from sluice.frames import table_of

PARQUET = (".parquet", ".parq", ".pq")
READABLE = (*PARQUET, ".arrow", ".arrows", ".feather", ".ipc", ".csv", ".tsv")
APPEND_BYTES = 256 << 20


@dataclass(frozen=True)
class ParquetRows:
    path: Path
    start: int
    stop: int

    def tables(self) -> Iterator[pa.Table]:
        """At least one, and each of a bounded size."""
        with pq.ParquetFile(self.path, coerce_int96_timestamp_unit="us") as file:
            held, first = [file.schema_arrow.empty_table()], 0
            for group in range(file.num_row_groups):
                rows = file.metadata.row_group(group).num_rows
                if first < self.stop and self.start < first + rows:
                    if sum(table.nbytes for table in held) > APPEND_BYTES:
                        yield pa.concat_tables(held)
                        held = []
                    start = max(self.start - first, 0)
                    held.append(file.read_row_group(group)[start : self.stop - first])
                first += rows
            yield pa.concat_tables(held)


# Rows from the client's memory, or files that each worker can read, in the order of their rows.
Source: TypeAlias = pa.Table | list[Path | ParquetRows]


def source_of(data: Any) -> Source:
    paths = [data] if isinstance(data, str | os.PathLike) else data
    if not isinstance(paths, list | tuple) or any(isinstance(row, Mapping) for row in paths):
        return table_of(data)
    files: list[Path | ParquetRows] = [
        f for path in paths for f in _files(Path(path).expanduser().absolute())
    ]
    if not files:
        raise ValueError(f"There is no Parquet, Arrow or CSV file in {data!r}.")
    return files


def divide(source: Source, count: int) -> list[Source]:
    """`count` shards, which end to end are the rows."""
    if not isinstance(source, list):
        return [source[start:stop] for start, stop in _ranges(source.num_rows, count)]
    files = [path for path in source if isinstance(path, Path)]
    if all(path.suffix.lower() in PARQUET for path in files):
        sizes = [pq.read_metadata(path).num_rows for path in files]
        return [_parquet_rows(files, sizes, *rows) for rows in _ranges(sum(sizes), count)]
    if len(files) < count:
        raise ValueError(
            f"Only Parquet files can be cut, so {count} shards need at least {count} files, not "
            f"{len(files)}. Convert the data to Parquet, or pass it as a frame."
        )
    return [source[start:stop] for start, stop in _ranges(len(files), count)]


def bodies(source: Source) -> Iterator[Path | pa.Table]:
    """What to upload, and then to append."""
    for part in source if isinstance(source, list) else [source]:
        yield from part.tables() if isinstance(part, ParquetRows) else [part]


def _ranges(total: int, count: int) -> Iterator[tuple[int, int]]:
    return itertools.pairwise(total * n // count for n in range(count + 1))


def _parquet_rows(files: Sequence[Path], sizes: Sequence[int], start: int, stop: int) -> Source:
    parts: list[Path | ParquetRows] = []
    for path, rows in zip(files, sizes, strict=True):
        first, last = max(start, 0), min(stop, rows)
        if first < last:
            parts.append(path if last - first == rows else ParquetRows(path, first, last))
        start, stop = start - rows, stop - rows
    return parts or [ParquetRows(files[0], 0, 0)]


def _files(path: Path) -> list[Path]:
    """As in a server's data folder, part-2 comes before part-10."""
    if not path.is_dir():
        return [path]
    found = []
    for child in sorted(path.iterdir(), key=_natural_order):
        if child.is_dir() and "=" in child.name:
            raise ValueError(f"The folder {child} stands for a column. Write it into the files.")
        if child.name[0] not in "._" and (child.is_dir() or child.suffix.lower() in READABLE):
            found += _files(child)
    return found


def _natural_order(path: Path) -> list[str | int]:
    parts = re.split(r"(\d+)", path.name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
