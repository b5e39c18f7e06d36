"""Totals of every mix of cells, over few and many groups, from threads that meet in one table."""

from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oracle.referee import Referee, fault

KEYS = [[], ["few"], ["hundreds"], ["many"], ["rising"], ["few", "many"]]
# Sums of each width, one that passes 64 bits, floats, and maxima that are and are not read.
VALUES = ["count(*)", "count(small)", "sum(small)", "sum(medium)", "sum(huge)", "sum(real)"]
VALUES += ["max(small)", "min(real)", "max(id)", "max(word)"]
VALUES += ["bit_or(small)", "bit_and(huge)", "bit_xor(medium)", "product(1 - id % 3 // 2 * 2)"]


def make_table(seed, rows):
    random = np.random.default_rng(seed)

    def some_null(values):
        return pa.array(values, mask=random.random(rows) < 0.2)

    hot = random.random(rows) < 0.3
    columns = {
        "id": np.arange(rows),
        "few": some_null(random.integers(3, size=rows)),
        "hundreds": random.integers(700, size=rows),
        "many": np.where(hot, 77, random.integers(rows // 8, size=rows)),
        "rising": np.arange(rows) // 9,
        "small": some_null(random.integers(-5, 200, size=rows)),
        "medium": random.integers(2**40, size=rows),
        "huge": some_null(random.integers(2**62, 2**63 - 1, size=rows)),
        "real": some_null(random.integers(-999, 999, size=rows) / 8),
        "word": pa.array(random.integers(10**12, size=rows)).cast(pa.string()),
    }
    return pa.table(columns)


@pytest.mark.seeds(1)
def test_mixes_of_cells(start_server, effort, tmp_path, seed):
    random, table = Random(seed), make_table(seed, effort.rows(60_000) + 37)
    pq.write_table(table, tmp_path / "t.parquet")
    server, referee = start_server("--data", tmp_path, "--threads", 4), Referee({"t": table})
    for keys in KEYS:
        for count in (1, 2, 3, 5, 24):
            values = [
                random.choice(VALUES)
                + random.choice(["", f" filter (where id % {place + 2} = 0)"])
                + f" as v{place}"
                for place in range(count)
            ]
            plan = {"from": "t", "steps": [{"aggregate": values, "by": keys}]}
            want = referee.answer(plan)
            small = random.choice([{"direct_index": False}, {"shared_limit_bytes": 2048}])
            for options in ({}, small):
                found = fault(server, plan | {"options": options}, want, ordered=False)
                assert found is None, (plan, options)


def test_sums_that_pass_64_bits(start_server, tmp_path):
    random, rows = np.random.default_rng(0), 20_000
    columns = {
        "few": random.integers(3, size=rows),
        "many": random.integers(rows // 8, size=rows),
        "carried": random.integers(2**52, 2**53, size=rows),
        "signed": random.integers(-(2**63), 2**63, size=rows),
        "unsigned": random.integers(2**64, size=rows, dtype=np.uint64),
    }
    table = pa.table(columns)
    pq.write_table(table, tmp_path / "t.parquet")
    server, referee = start_server("--data", tmp_path), Referee({"t": table})
    amounts = ["carried", "signed", "unsigned", "cast(signed as decimal(30, 0)) * 1000003"]
    values = [f"sum({amount}) as v{place}" for place, amount in enumerate(amounts)]
    for keys in ([], ["few"], ["many"]):
        plan = {"from": "t", "steps": [{"aggregate": values, "by": keys}]}
        assert fault(server, plan, referee.answer(plan), ordered=False) is None, keys
