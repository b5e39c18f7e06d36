"""What lists and histograms do beyond their answers: what is read, written and shared."""

import itertools
import math
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import assert_rows, sequence

ROWS = 5000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("lists")
    offsets = np.append(0, random.integers(0, 12, ROWS).cumsum()).astype(np.int32)
    fields = [random.random(offsets[-1]) for _ in range(2)]
    hits = pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(fields, ["pt", "unused"]))
    columns = {name: random.integers(0, 100, ROWS) for name in "abc"}
    pq.write_table(
        pa.table(columns | {"id": np.arange(ROWS), "hits": hits}), path / "events.parquet"
    )
    return path


@pytest.fixture
def events(shared_server, folder):
    return shared_server("--data", folder)


def program_of(explained):
    return "\n".join(str(pipeline["program"]) for pipeline in explained["pipelines"])


def long_list(length):
    elements = sequence(length)
    return {"columns": {"l": {"encoding": "list", "offsets": [0, length], "elements": elements}}}


def test_a_field_that_nobody_reads_is_neither_computed_nor_moved(events):
    steps = [
        {"derive": ["list_transform(hits, h -> {'pt': h.pt, 'u': cos(h.unused)}) as both"]},
        {"select": ["list_min_by(both, h -> h.pt).pt as least"]},
    ]
    explained = events.explain({"from": "events", "steps": steps})
    assert "hits.pt" in program_of(explained)
    assert "unused" not in program_of(explained) + str(explained["buffers"])


def test_a_chain_that_ends_in_a_reduction_writes_nothing(events, folder):
    steps = [
        {"derive": ["list_filter(combinations(hits, 3), t -> t.a.pt < t.c.pt) as rising"]},
        {"derive": ["list_transform(rising, t -> t.b.pt) as middles"]},
        {"aggregate": ["sum(list_sum(middles)) as total"]},
    ]
    plan = {"from": "events", "steps": steps}
    first = str(events.explain(plan)["pipelines"][0]["program"])
    assert "each" in first
    assert "scratch" not in first
    assert "store" not in first
    lists = [[h["pt"] for h in row] for row in pq.read_table(folder)["hits"].to_pylist()]
    want = sum(
        sum(row[i + 1 : k])
        for row in lists
        for k in range(len(row))
        for i in range(k)
        if row[i] < row[k]
    )
    assert_rows(events.plan(plan).ok().json, [[want]])


def test_rows_that_are_regrouped_by_their_lists_length_keep_their_answers(start_server, tmp_path):
    # Enough rows that a compiled kernel queues them.
    rows, random = 70_000, np.random.default_rng(1)
    lengths = random.geometric(0.5, rows) * (random.random(rows) < np.linspace(0, 0.2, rows))
    lengths[:1024], lengths[2000] = 2, 70
    offsets = np.append(0, lengths.cumsum()).astype(np.int32)
    lists = pa.ListArray.from_arrays(offsets, np.ones(offsets[-1], np.int8))
    pq.write_table(pa.table({"id": np.arange(rows), "l": lists}), tmp_path / "t.parquet")
    pairs = "list_count_if(combinations(l, 2), p -> p.a = p.b)"
    nested = "list_sum(list_transform(l, (a, i) -> list_count_if(l, (b, j) -> a = b and j < i)))"
    want = int((np.arange(rows) * (lengths * (lengths - 1) // 2)).sum())
    server = start_server("--data", tmp_path)
    for first, count in itertools.product([[], [{"filter": "len(l) > 1"}]], [pairs, nested]):
        steps = [*first, {"aggregate": [f"sum(id * {count})"]}]
        assert server.rows({"from": "t", "steps": steps}) == [[want]]


def test_scratch_memory_that_runs_out_in_the_middle_of_a_row(server):
    # Looking into the picked list sorts it again for each element, and some of those find no room.
    picked = "list_transform([l], m -> list_filter(list_sort(m), x -> x > 0))[1]"
    steps = [{"select": [f"list_sum(list_concat({picked}, [0]))"]}]
    assert server.rows({"from": long_list(300), "steps": steps}) == [[math.comb(300, 2)]]


def test_costly_elements_are_computed_once_for_all_their_combinations(events):
    text = "list_any(combinations(list_transform(hits, h -> cosh(h.pt)), 3), t -> t.a + t.b < t.c)"
    assert (
        program_of(events.explain({"from": "events", "steps": [{"select": [text]}]})).count("cosh")
        == 1
    )


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("list_count_if(l, x -> x > list_avg(l))", 50_000),
        ("list_sum(list_transform(l, (x, i) -> list_sort(l, 'desc')[i] + x))", 99_999 * 100_000),
        ("list_max(list_concat(list_transform([l], m -> list_sort(m))[1], [0]))", 99_999),
        ("len(combinations(l, 4))", math.comb(100_000, 4)),
    ],
)
def test_long_lists_take_no_quadratic_time(server, text, want):
    assert server.rows({"from": long_list(100_000), "steps": [{"select": [text]}]}) == [[want]]


def test_a_runaway_loop_stops_at_its_timeout(server):
    steps = [{"select": ["list_count_if(combinations(l, 4), t -> t.a + t.d = t.b + t.c)"]}]
    server.rows({"from": long_list(5), "steps": steps})
    started = time.monotonic()
    server.plan({"from": long_list(50_000), "steps": steps}, timeout_ms=300).problem(504, "timeout")
    assert time.monotonic() - started < 30


@pytest.mark.parametrize(
    ("bins", "low", "high"),
    [
        (7, 0, 1),
        (100, 15, 60),
        (30, -3, 3),
        (13, -50, 1000),
        (1000, 1e16, 1e16 + 8),
        (70_001, -0.1, 0.7),
        (65_536, -0.1, 0.7),
        (60, 1.7e9, 1.7e9 + 3600),
        (10, -1e30, 1e-30),
    ],
)
@pytest.mark.parametrize("kind", ["float64", "float32", "int32"])
def test_a_value_falls_between_its_bins_printed_edges(server, bins, low, high, kind):
    edges = float(low) + (float(high) - float(low)) * np.arange(bins + 1) / bins
    some = edges[:: 1 + bins // 500].astype(kind if kind == "float32" else float)
    values = np.concatenate([some, np.nextafter(some, -np.inf), np.nextafter(some, np.inf)])
    if kind == "int32":
        values = np.arange(-60, 1100)
    source = {"columns": {"x": {"type": kind, "values": values.tolist()}}}
    got = server.arrow(
        {"from": source, "steps": [{"histogram": "x", "bins": bins, "range": [low, high]}]}
    )
    assert got["low"].to_pylist() == [-np.inf, *edges]
    assert got["high"].to_pylist() == [*edges, np.inf]
    want = np.bincount(np.searchsorted(edges, values, "right"), minlength=bins + 2)
    assert got["count"].to_pylist() == want.tolist()


def entries(source):
    def entry(condition, step):
        return {"from": source, "steps": [{"filter": condition}, step]}

    return {
        "a": entry("b < 50 and c > 10", {"histogram": "a", "bins": 8, "range": [0, 90]}),
        "b": entry(
            "c > 10",
            {"histogram": "b", "bins": 3, "range": [0, 1], "weight": "a", "by": ["c // 50"]},
        ),
        "pt": entry(
            "id < 0", {"histogram": "list_transform(hits, h -> h.pt)", "bins": 4, "range": [0, 1]}
        ),
        "sums": entry("a > 3", {"aggregate": ["count(*)", "sum(a)", "max(b)"]}),
        "groups": entry("b < 50", {"aggregate": ["count(*)", "min(id)"], "by": ["a // 10"]}),
    }


def assert_as_if_alone(server, named, outputs):
    reply = server.plan({"with": named, "outputs": outputs}).ok().json
    for name in outputs:
        alone = server.rows({"with": named, "from": name})
        assert sorted(reply["outputs"][name]["rows"], key=str) == sorted(alone, key=str), name
    return reply["stats"]


@pytest.mark.parametrize("source", ["events", "base"])
def test_outputs_share_one_scan(events, source):
    base = {"from": "events", "steps": [{"filter": "id % 7 > 0"}, {"derive": ["a + 1 as a"]}]}
    named = entries(source)
    stats = assert_as_if_alone(events, named | {"base": base}, list(named))
    assert stats["rows_scanned"] == ROWS


@pytest.mark.parametrize("source", ["events", "base"])
def test_outputs_that_cannot_share_a_scan_run_beside_those_that_do(events, source):
    named = entries(source) | {
        "base": {"from": "events", "steps": [{"filter": "id % 7 > 0"}]},
        "hashed": {"from": source, "steps": [{"aggregate": ["sum(a)"], "by": ["c / 3"]}]},
        "spread": {
            "from": source,
            "steps": [{"aggregate": ["round(var_samp(a), 3)", "median(c)"]}],
        },
    }
    assert_as_if_alone(events, named, [name for name in named if name != "base"])
