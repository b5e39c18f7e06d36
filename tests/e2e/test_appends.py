"""A table that grows keeps the segments that it has encoded, in memory and in the cache."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from table_files import arrow, count_and_sum, parquet

ROWS = 200_000
WORDS = pa.array([f"w{n:04}" for n in range(2000)])


def numbers(generator, rows):
    """Each kind calls for another encoding."""
    first = int(generator.integers(10 ** int(generator.integers(1, 12))))
    return [
        lambda: np.full(rows, first),
        lambda: np.arange(first, first + rows),
        lambda: generator.integers(100, size=rows),
        lambda: generator.integers(100, size=rows) * 1000,
        lambda: generator.integers(-(2**62), 2**62, size=rows),
        lambda: np.cumsum(generator.integers(9, size=rows)) + first,
        lambda: np.arange(rows) // 5000 * 77,
        lambda: np.where(generator.random(rows) < 0.001, 2**50, generator.integers(8, size=rows)),
    ][generator.integers(8)]()


def lists(values, generator):
    ends = np.sort(generator.integers(len(values) + 1, size=len(values)))
    return pa.ListArray.from_arrays(np.concatenate([[0], ends]).astype(np.int32), values)


def random_rows(generator, rows):
    def column(convert):
        values = convert(numbers(generator, rows))
        share = generator.choice([0, 0, 0, 0.1, 1])
        return pc.if_else(generator.random(rows) < share, None, values) if share else values

    def text(values):
        return pc.binary_repeat(pa.array(values).cast(pa.string()), int(generator.choice([1, 30])))

    def word(values):
        return WORDS.take(values % len(WORDS))

    return pa.table(
        {
            "i": column(pa.array),
            "f": column(lambda values: pa.array(values / generator.choice([1, 100, 7]))),
            "b": column(lambda values: pa.array(values % 2 == 0)),
            "word": column(word),
            "text": column(text),
            "l": lists(column(word), generator),
            "r": pa.StructArray.from_arrays([column(pa.array)], ["x"]),
        }
    )


def test_random_appends_read_back_whole(start_server, tmp_path, effort):
    for seed in effort.seeds(4):
        generator, flags = np.random.default_rng(seed), ("--store", tmp_path / str(seed))
        server, want = start_server(*flags), random_rows(generator, 40_000)
        server.put("/tables/t", parquet(want, row_group_size=15_000)).ok()
        for _ in range(8):
            chosen = [name for name in want.column_names if generator.random() < 0.7] or ["i"]
            got = server.arrow({"from": "t", "steps": [{"select": chosen}]})
            assert got.equals(want.select(chosen).cast(got.schema)), f"seed {seed}"
            sought = WORDS[int(generator.integers(100))].as_py()
            steps = [{"filter": f"word >= '{sought}' and i < 90"}, {"aggregate": ["count(*) as n"]}]
            kept = want.filter((pc.field("word") >= sought) & (pc.field("i") < 90))
            assert server.rows({"from": "t", "steps": steps}) == [[kept.num_rows]], f"seed {seed}"
            for _ in range(generator.choice([1, 1, 2, 17])):
                more = random_rows(generator, int(generator.choice([1, 1, 3, 100, 100, 9000])))
                server.post("/tables/t", (arrow if seed % 2 else parquet)(more)).ok()
                want = pa.concat_tables([want, more])
            if generator.random() < 0.2:
                server.stop()
                server = start_server(*flags)
        server.stop()


PLAN = {
    "from": "t",
    "steps": [
        {"filter": "word = 'w0003' and text <> ''"},
        {"aggregate": ["count(*) as n", "sum(x) as total", "max(price) as most"]},
    ],
}


def sales(first, rows):
    number = np.arange(first, first + rows)
    scattered = number * 7919 % 100_003
    return pa.table(
        {
            "x": scattered,
            "price": scattered / 100,
            "word": WORDS.take(number % 50),
            "text": pa.array(number).cast(pa.string()),
        }
    )


def moved_bytes(server, rows):
    """Checks the answer too."""
    reply, kept = server.plan(PLAN).ok().json, sales(0, rows).filter(pc.field("word") == "w0003")
    want = [kept.num_rows, pc.sum(kept["x"]).as_py(), pc.max(kept["price"]).as_py()]
    assert [float(value) for value in reply["rows"][0]] == want
    return reply["stats"]["to_device_bytes"]


@pytest.mark.parametrize("place", ["store", "data folder"])
def test_only_new_rows_are_encoded_and_moved(start_server, tmp_path, place):
    folder, store = tmp_path / "data/t", tmp_path / "store"
    folder.mkdir(parents=True)
    flags = ("--store", store, "--data", folder.parent)
    server, rows = start_server(*flags), 0

    def add(count):
        nonlocal rows
        if place == "store":
            server.request("POST" if rows else "PUT", "/tables/t", parquet(sales(rows, count))).ok()
        else:
            pq.write_table(sales(rows, count), folder / f"part-{rows}.parquet")
        rows += count

    def cached():
        return {path.name: path.stat().st_ino for path in (store / "cache").iterdir()}

    add(ROWS)
    moved_bytes(server, rows)
    server.stop()
    before, server = cached(), start_server(*flags)
    whole_bytes = moved_bytes(server, rows)
    for count in [1, 2, 100] + [10] * 20:
        add(count)
        assert moved_bytes(server, rows) < whole_bytes / 50
    server.stop()
    server = start_server(*flags)
    moved_bytes(server, rows)
    server.stop()
    assert len(before) == 4 and cached() == before

    server = start_server(*flags)
    add(ROWS // 4)
    moved_bytes(server, rows)
    server.stop()
    assert cached().keys() == before.keys() and not cached().items() & before.items()


def test_a_folder_whose_later_file_is_replaced(start_server, tmp_path):
    (tmp_path / "t").mkdir()
    nulls = pa.table({"word": pa.nulls(ROWS, pa.string())})
    pq.write_table(nulls, tmp_path / "t/a.parquet")
    server = start_server("--data", tmp_path)
    for words in (WORDS[1500:], WORDS[:3], WORDS[700:702]):
        pq.write_table(pa.table({"word": words}), tmp_path / "t/b.parquet")
        steps = [{"aggregate": ["min(word) as a", "max(upper(word)) as z", "count(word) as n"]}]
        want = [words[0].as_py(), words[-1].as_py().upper(), len(words)]
        assert server.rows({"from": "t", "steps": steps}) == [want]


def test_plans_that_race_with_appends_see_whole_versions(start_server):
    server = start_server()
    server.put("/tables/t", parquet({"x": np.arange(ROWS)})).ok()

    def append():
        for first in range(ROWS, ROWS + 60_000, 1000):
            server.post("/tables/t", arrow({"x": np.arange(first, first + 1000)})).ok()

    def ask():
        while not appending.done():
            count, total = count_and_sum(server, "t")
            assert count % 1000 == 0 and total == count * (count - 1) // 2

    with ThreadPoolExecutor(4) as threads:
        appending = threads.submit(append)
        for task in [appending, *(threads.submit(ask) for _ in range(3))]:
            task.result()
    server.delete("/tables/t").ok()
