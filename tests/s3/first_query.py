"""Times TPC-H queries as the first after a start, from a local file and from S3 with a delay.

WEED=... python tests/s3/first_query.py SLUICE LINEITEM.parquet [DELAY_MS]
It needs tests/ on PYTHONPATH. It also lists the last try's requests by when they arrived.
"""

import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow.fs
from harness import Server, Setup, assert_rows, load_plan
from object_store import BUCKET, Relay, Request, seaweed, variables

DELAY_MS, TRIES = 30, 3


def first_query(
    sluice: Path, data: object, query: str, env: Mapping[str, str]
) -> tuple[float, Any, float]:
    """The median time, the reply, and when the last try was sent."""
    times_s = []
    for _ in range(TRIES):
        with Server(Setup(sluice, [], []), "--data", data, env=env) as server:
            start = time.perf_counter()
            reply = server.plan(load_plan(f"tpch/{query}")).ok()
            times_s.append(time.perf_counter() - start)
    return statistics.median(times_s), reply.json, start


def print_timeline(relay: Relay, start_s: float) -> None:
    def kind(request: Request) -> tuple[int, str]:
        is_listing = request.method == "GET" and not request.size_bytes
        return round((request.arrived_s - start_s) / relay.delay_s), (
            "LIST" if is_listing else request.method
        )

    sent = (request for request in relay.requests if request.arrived_s >= start_s)
    for (_, method), group in itertools.groupby(sent, kind):
        requests = list(group)
        at_ms = (requests[0].arrived_s - start_s) * 1e3
        size_mib = sum(request.size_bytes for request in requests) / 2**20
        print(f"  {at_ms:6.0f} ms {len(requests):4} {method:4} {size_mib:6.1f} MiB")


def compare(sluice: Path, lineitem: Path, relay: Relay) -> None:
    for query in ("q01", "q06"):
        local_s, want, _ = first_query(sluice, lineitem.parent, query, {})
        remote_s, got, start_s = first_query(sluice, f"s3://{BUCKET}", query, variables(relay.port))
        assert_rows(got, want["rows"])
        print(
            f"{query}: local {local_s:.2f} s, S3 {remote_s:.2f} s, {remote_s / local_s:.2f} times"
        )
        print_timeline(relay, start_s)


def main(sluice: Path, lineitem: Path, delay_ms: float = DELAY_MS) -> None:
    with tempfile.TemporaryDirectory() as folder, seaweed(Path(folder)) as (port, files):
        pyarrow.fs.copy_files(lineitem, f"{BUCKET}/lineitem.parquet", destination_filesystem=files)
        with Relay(port, delay_ms / 1e3) as relay:
            compare(sluice, lineitem, relay)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), *map(float, sys.argv[3:]))
