"""Plans whose own state is several times the device's budget, against DuckDB."""

import json
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import sequence

from oracle.compare import difference
from oracle.referee import Referee

ROWS = 50_000
BUDGET = 2**19
NO_DISK = ("--spill-size", "0")


def make_table(seed, rows):
    random = np.random.default_rng(seed)

    def some_null(values):
        return pa.array(values, mask=random.random(rows) < 0.05)

    key = random.integers(0, rows, rows)
    real = random.normal(size=rows)
    real[::1000], real[1::1000], real[2::1000] = np.nan, 0.0, -0.0
    lengths = random.integers(0, 4, rows)
    offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    items = random.integers(0, 1000, offsets[-1])
    return pa.table(
        {
            "id": np.arange(rows) * 3 + seed,
            "key": some_null(key * 1_000_003),
            "hot": some_null(np.where(random.random(rows) < 0.9, 7, key + 8)),
            "few": some_null(random.integers(0, 3, rows)),
            "size": random.integers(0, 10**6, rows),
            "real": some_null(real),
            "word": some_null([f"a word that is long {n}" for n in key // 4]),
            "items": pa.ListArray.from_arrays(offsets, items, mask=pa.array(lengths == 3)),
        }
    )


@pytest.fixture(scope="module")
def tables():
    return {"a": make_table(0, ROWS), "b": make_table(3, ROWS * 3 // 4)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tables):
    folder = tmp_path_factory.mktemp("spill")
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet")
    return folder


@pytest.fixture(scope="module")
def referee(tables):
    return Referee(tables)


@pytest.fixture
def small(shared_server, folder):
    return shared_server("--data", folder, "--device-memory", f"{BUDGET // 2**10}KiB")


def a(*steps):
    return {"from": "a", "steps": list(steps)}


def b(*steps):
    return {"from": "b", "steps": list(steps)}


def group(keys, *values):
    named = [f"{value} as v{n}" for n, value in enumerate(values)]
    return {"aggregate": named, "by": keys} if keys else {"aggregate": named}


def join(how, on, *steps):
    right = b(*steps, {"select": ["id as rid", "key as rkey", "hot as rhot", "word as rword"]})
    return {"join": right, "on": on, "how": how}


def select(*columns):
    return {"select": list(columns)}


TOTALS = group([], "count(*)", "sum(size)", "avg(size)", "min(rword)", "arg_max(id, id + rid)")
FEW_HOT = {"filter": "hot <> 7 or hot is null or id < 12"}
GROUPED = a(group(["key"], "sum(size)", "max(id)"))

UNORDERED = {
    "groups by a clustered key": a(group(["id"], "sum(size)", "count(real)", "min(few)")),
    "groups by a scattered key": a(group(["key"], "sum(size)", "avg(size)", "var_samp(size)")),
    "groups by several keys": a(group(["few", "word", "size % 7 as m"], "count(*)")),
    "groups by a float": a(group(["real"], "count(*)", "max(word)")),
    "groups of groups": a(*GROUPED["steps"], group(["v0 % 10 as m"], "count(*)", "avg(v1)")),
    "groups with one hot key": a(group(["hot"], "median(size)", "count(distinct key)")),
    "groups that were expected to be few": a(
        {"filter": "size - size = 0"}, group(["key"], "max(word)", "arg_min(size, id)")
    ),
    "count distinct": a(group([], "count(distinct key)", "count(distinct word)", "sum(size)")),
    "distinct with a filter": a(group(["few"], "sum(distinct size) filter (where id % 5 > 0)")),
    "quantiles": a(group([], "median(size)", "quantile_cont(key::double, 0.37)", "count(*)")),
    "quantiles of few groups": a(group(["few"], "quantile_cont(key::double, 0.9)")),
    "quantiles of many groups": a(group(["size % 1000 as m"], "median(key::double)")),
    "extremes of wide numbers": a(
        group(["few"], "min(word)", "arg_max(word, id::hugeint * 100000000000000000000)")
    ),
    "groups of elements": a({"unnest": "items", "as": "x"}, group(["id", "x"], "count(*)")),
    "join on a clustered key": a(join("inner", "id = rid"), select("id", "items", "rword")),
    "join on a string": a(join("inner", "word = rword"), TOTALS),
    "join on two keys": a(join("inner", "key = rkey and word = rword"), select("id", "rid")),
    "join then top rows": a(
        join("inner", "key = rkey"), {"sort": ["id desc", "rid"]}, {"limit": 5, "offset": 2}
    ),
    "join then a bare count": a(join("full", "key = rkey"), group([], "count(*)")),
    "join of joins": a(
        join("inner", "key = rkey"),
        {"join": b(select("key as k", "word as w")), "on": "size * 1000003 = k", "how": "left"},
        select("id", "rword", "w"),
    ),
    "shared sub-plan": {
        "with": {"g": GROUPED},
        "from": "g",
        "steps": [{"join": "g", "as": "r", "on": "v1 = r.v1 + 3"}, select("key", "r.v0 as other")],
    },
    "union then groups": a({"union": "b"}, group(["few"], "count(*)", "sum(size)", "median(id)")),
}
for kind in ("inner", "left", "full", "semi", "anti"):
    kept = select("id", "word") if kind in ("semi", "anti") else select("id", "rid", "rword")
    UNORDERED[f"{kind} join"] = a(join(kind, "key = rkey and word >= rword"), kept)
    UNORDERED[f"{kind} join on ranges"] = a(join(kind, "hot = rid and word <> rword"), kept)

ORDERED = {
    "sort": a({"sort": ["key desc nulls first"]}),
    "sort with ties": a({"sort": ["few"]}, select("id", "word")),
    "sort by floats and strings": a({"sort": ["real desc", "word"]}, select("id", "word")),
    "sort by strings": a({"filter": "size > 9"}, {"sort": ["word desc"]}, select("id")),
    "sort of groups": a(*GROUPED["steps"], {"sort": ["v0", "v1"]}),
    "many top rows": a({"sort": ["size"]}, {"limit": 22_000, "offset": 5}),
    "top rows with a long prefix": a({"sort": ["word"]}, {"limit": 10}),
    "huge offset": a({"filter": "size > 9"}, {"limit": 10, "offset": ROWS - 100}),
    "limit in the middle": a({"filter": "size > 9"}, {"limit": 37_000}, {"filter": "size < 999"}),
    "union": a({"union": "b"}, {"union": a({"limit": 9})}, {"filter": "few = 1"}),
    "union then a limit": a({"union": "b"}, {"limit": 20, "offset": ROWS - 10}),
}


def check(server, referee, plan, ordered, **options):
    assert difference(server.arrow(plan, **options), referee.answer(plan), ordered) is None
    assert server.get("/memory").json["peak_bytes"] <= BUDGET


@pytest.mark.parametrize("name", UNORDERED | ORDERED)
def test_spilled_answer(small, referee, name):
    plan = (UNORDERED | ORDERED)[name]
    small.plan(plan, spill=False).problem(507, "out_of_memory")
    check(small, referee, plan, name in ORDERED)


@pytest.mark.parametrize("on", ["hot = rhot and word <> rword", "hot + id < rhot"])
@pytest.mark.parametrize("kind", ["inner", "left", "full", "semi", "anti"])
def test_join_in_chunks(small, referee, kind, on):
    """The side to build is mostly one key, or has no key."""
    few = b({"limit": 4}, select("id as rid", "hot as rhot", "word as rword"))
    kept = ["id", "word"] if kind in ("semi", "anti") else ["id", "word", "rid"]
    plan = a({"join": few, "on": on, "how": kind}, select(*kept))
    small.plan(plan, spill=False, build_side="left").problem(507, "out_of_memory")
    check(small, referee, plan, False, build_side="left")


RANGE_JOINS = [
    "join b on a.size between b.size - 3 and b.size + 9",
    "full join b on a.real > b.real and a.real <= b.real + 0.00001",
    "semi join b on a.key < b.key + 900000 and b.key < a.key + a.few * 1000003 and a.id <> b.id",
    "anti join b on a.size::int >= b.size * 1.5 and a.size < b.size * 1.5 + 20",
    # Only the row that the first test rules out overflows.
    "left join b on a.id <> 3 and a.size + (a.id = 3)::int * 9223372036854775807"
    " between b.size and b.size + 9",
    "asof join b on a.size >= b.size * 50000 + b.id",
    "asof left join b on a.key < b.id * 400000",
    "asof left join b on a.hot = b.hot and a.size * 40::bigint >= b.id * 300",
]


@pytest.mark.parametrize("joined", RANGE_JOINS)
def test_range_joins(small, shared_server, folder, joined):
    other = "" if joined.startswith(("semi", "anti")) else ", b.id as rid, b.word as rword"
    plan = {"sql": f"select a.id, a.word{other} from a {joined}"}
    small.plan(plan, spill=False, build_side="left").problem(507, "out_of_memory")
    want = shared_server("--data", folder).arrow(plan)
    assert difference(small.arrow(plan), want, False) is None


@pytest.mark.parametrize("joined", ["join b on s <= t and t < s + 3", "asof left join b on t >= s"])
def test_a_range_join_reads_in_proportion_to_its_rows(small, joined):
    def scanned(rows):
        sql = f"""with a as (select x * 7919 % {rows} as t from range({rows}) r(x)),
                  b as (select x * 104729 % {rows} as s, sqrt(x) as r from range({rows}) r(x))
                  select count(*), sum(r) from a {joined}"""
        return small.plan({"sql": sql}).ok().json["stats"]["rows_scanned"]

    assert scanned(400_000) < 6 * scanned(100_000)


def test_a_part_starts_from_the_sizes_of_the_one_before(small):
    rows = 400_000
    sql = f"""select sum(m) from (select max(x) as m from range({rows}) r(x)
              group by x * 2654435761 % 1000000007)"""
    reply = small.plan({"sql": sql}).ok().json
    assert reply["stats"]["spilled_bytes"] > 0
    # It is over seven times if each part fills a table that is too small first.
    assert reply["stats"]["rows_scanned"] < 6 * rows


def test_batches_do_not_grow_over_skipped_segments(start_server, tmp_path):
    rows, first, wanted = 2_000_000, 1_500_000, 50_000
    pq.write_table(pa.table({"x": np.arange(rows)}), tmp_path / "t.parquet")
    server = start_server("--data", tmp_path, "--device-memory", "1MiB")
    sql = f"select x, x * 2, sqrt(x) from t where x >= {first} and x < {first + wanted}"
    reply = server.plan({"sql": sql}).ok().json
    assert reply["stats"]["rows_scanned"] < 4 * wanted
    assert server.arrow({"sql": sql})["x"].to_pylist() == list(range(first, first + wanted))


@pytest.mark.parametrize(("bins", "by"), [(2, {"by": ["key"]}), (170_000, {})])
def test_histograms(small, shared_server, folder, bins, by):
    """DuckDB takes minutes over so many bins, so a server with room gives the answer."""
    plan = a({"histogram": "real", "bins": bins, "range": [-1, 1]} | by)
    small.plan(plan, spill=False).problem(507, "out_of_memory")
    got = small.arrow(plan)
    assert difference(got, shared_server("--data", folder).arrow(plan), not by) is None
    assert (np.diff(got["low"].to_numpy().reshape(-1, bins + 2)) > 0).all()


@pytest.mark.parametrize(
    "call",
    [
        "row_number() over (partition by word)",
        "sum(size) over (partition by key)",
        "lag(real) over (partition by size % 300 order by few)",
        "sum(size) over (order by few rows unbounded preceding)",
    ],
)
def test_windows(small, shared_server, folder, call):
    """Ties go by the order of the input, so a server with room gives the answer."""
    plan = a({"derive": [f"{call} as w"]})
    small.plan(plan, spill=False).problem(507, "out_of_memory")
    want = shared_server("--data", folder).arrow(plan)
    assert difference(small.arrow(plan), want, True) is None
    assert difference(small.arrow({"sql": f"select *, {call} as w from a"}), want, False) is None


RANKS = ["row_number()", "rank()", "dense_rank()", "percent_rank()", "cume_dist()", "ntile(7)"]
SHIFTS = ["lag(word)", "lead(items, 700)", "lag(size, few * 90, -1)", "ntile(few * 40000 + 1)"]
RUNNING = [
    "sum(size)",
    "count(key) filter (few = 1)",
    "avg(key)",
    "min(word)",
    "arg_max(word, size)",
    "first_value(key)",
    "last_value(case when size < 100 then id end ignore nulls)",
    "stddev(size)",
    "covar_pop(size, key)",
]
SKIPS = [
    "lag(key ignore nulls)",
    "lead(if(size < 900, id, null), 2 ignore nulls)",
    "lead(if(size % 99 = 0, word, null), few * 5 - 5, 'none' ignore nulls)",
    "sum(size)",
]
LARGE_WINDOWS = [
    ("order by size, id", [*SKIPS, "fill(key order by id)"]),
    ("partition by hot order by id desc", SKIPS),
    ("", ["row_number()", "lag(id)", "median(size)", "count(distinct word)"]),
    ("order by real desc", RANKS),
    ("order by hot desc rows unbounded preceding", ["count(distinct size // 9)"]),
    ("partition by hot order by few", RANKS + SHIFTS),
    # The large partition starts in the middle of a piece.
    ("partition by id > 900 order by id", RANKS),
    (
        "partition by few",
        [
            "quantile_disc(size, 0.2)",
            "count(distinct key)",
            "max(word)",
            "count(distinct id)",
            "median(id)",
        ],
    ),
    ("order by few desc nulls first", RUNNING),
    ("partition by few order by word rows between unbounded preceding and 3 preceding", RUNNING),
    ("partition by hot order by hot % 2, few range current row exclude ties", RUNNING[:5]),
    ("order by key rows between 200 following and unbounded following", RUNNING[:4]),
    ("order by size rows between 9 preceding and 2 following", ["median(key)", "sum(key)"]),
    ("order by size // 9 groups between 40 preceding and 3 preceding", ["count(distinct few)"]),
    ("order by real desc range between 0.01 preceding and 0.02 following", ["sum(size)"]),
    ("order by key range between unbounded preceding and 99000000 following", RUNNING[:2]),
]


@pytest.mark.parametrize(("window", "calls"), LARGE_WINDOWS)
def test_a_partition_larger_than_the_budget(shared_server, folder, window, calls):
    small = shared_server("--data", folder, "--device-memory", 4 * BUDGET)
    columns = [f"{call} over ({window}) as w{n}" for n, call in enumerate(calls)]
    plan = {"sql": f"select id, word, {', '.join(columns)} from a"}
    small.plan(plan, spill=False).problem(507, "out_of_memory")
    want = shared_server("--data", folder).arrow(plan).sort_by("id")
    assert difference(small.arrow(plan).sort_by("id"), want, True) is None


def test_a_large_partition_below_another_window(small, shared_server, folder):
    over = "over (partition by least(size // 3000, 2) order by key"
    plan = {"sql": f"select id, sum(few) {over}, id), rank() {over}) from a order by id"}
    assert difference(small.arrow(plan), shared_server("--data", folder).arrow(plan), True) is None


def test_a_part_of_a_partition_is_divided_again(small, shared_server, folder):
    rows = "select *, repeat(word, size % 20) as long from a where id < 36000"
    plan = {"sql": f"select *, sum(size) over (order by id desc) as w from ({rows})"}
    want = shared_server("--data", folder).arrow(plan).sort_by("id")
    assert difference(small.arrow(plan).sort_by("id"), want, True) is None


def test_a_frame_larger_than_the_budget(small):
    for call in ("median(size) over (order by id)", "lag(word, 45000) over (order by id)"):
        small.plan({"sql": f"select max(w) from (select {call} as w from a)"}).problem(
            507, "out_of_memory"
        )


@pytest.mark.parametrize(
    "sql",
    [
        "select key, word from a except select key, word from b",
        "select few, mode(word) filter (size > 9), mode(key) from a group by few",
        "select word from a intersect select word from b",
        "select key, list(id), first(word), mode(few) from a group by key",
        "select quantile_disc(size, 0.3), quantile_disc(size, -0.3), corr(size, id) from a",
        "select few, key, sum(id) from a group by rollup (few, key)",
    ],
)
def test_sql(small, shared_server, folder, sql):
    small.plan({"sql": sql}, spill=False).problem(507, "out_of_memory")
    want = shared_server("--data", folder).arrow({"sql": sql})
    assert difference(small.arrow({"sql": sql}), want, False) is None


def test_a_random_key_is_drawn_once(small):
    groups = group(["(random() * 40000)::bigint * 999983 as k"], "count(*)")
    reply = small.plan(a(groups, group([], "sum(v0)", "count(*) - count(distinct k)"))).ok()
    assert reply.json["rows"] == [[ROWS, 0]]
    assert reply.json["stats"]["spilled_bytes"] > 0


def test_many_small_tables(small, referee):
    joins = [
        {"join": b({"limit": 2000}, select(f"key as k{n}", f"id as i{n}")), "how": "left"}
        | {"on": f"id = i{n}"}
        for n in range(30)
    ]
    plan = a(*joins, group([], *(f"sum(k{n})" for n in range(30))))
    small.plan(plan, spill=False).problem(507, "out_of_memory")
    check(small, referee, plan, False)


def test_inline_columns_larger_than_the_budget(small):
    random, rows = np.random.default_rng(1), 40_000
    lengths = random.integers(0, 5, rows)
    items, sizes = random.integers(0, 2**62, lengths.sum()), random.integers(0, 2**62, rows)
    offsets = np.concatenate([[0], lengths.cumsum()])

    def plain(values):
        return {"encoding": "plain", "type": "int64", "data": b64encode(values.tobytes()).decode()}

    lists = {"encoding": "list", "offsets": plain(offsets), "elements": plain(items)}
    plan = {"from": {"columns": {"size": plain(sizes), "items": lists}}}
    want = pa.table({"size": sizes, "items": pa.LargeListArray.from_arrays(offsets, items)})
    assert difference(small.arrow(plan), want, True) is None
    sliced = plan | {"steps": [{"limit": 20_000, "offset": 3001}]}
    assert difference(small.arrow(sliced), want.slice(3001, 20_000), True) is None


def test_nested_columns_larger_than_the_budget(start_server, tmp_path):
    random, names = np.random.default_rng(2), [f"f{n}" for n in range(60)]
    fields = pa.StructArray.from_arrays(list(random.integers(0, 2**62, (60, 9000))), names)
    table = pa.table({"things": pa.ListArray.from_arrays(np.arange(0, 9001, 3), fields)})
    pq.write_table(table, tmp_path / "t.parquet")
    server = start_server("--data", tmp_path, "--device-memory", "1MiB")
    assert server.arrow({"from": "t"}).to_pylist() == table.to_pylist()


def test_many_list_columns_share_the_budget(start_server, tmp_path):
    lists = pa.ListArray.from_arrays(np.arange(0, 24_001, 3), np.arange(24_000))
    table = pa.table({"id": np.arange(8000)} | {f"l{n}": lists for n in range(30)})
    pq.write_table(table, tmp_path / "t.parquet")
    server = start_server("--data", tmp_path, "--device-memory", "2MiB")
    for steps, want in [([], table), ([{"filter": "id % 2 = 0"}], table[::2])] * 2:
        assert server.arrow({"from": "t", "steps": steps}).to_pydict() == want.to_pydict()


def test_long_strings(start_server, tmp_path):
    """A block of rows, and a dictionary of them, are each larger than the budget."""
    texts = [f"{n % 500:04}" * 2500 for n in range(2000)]
    pq.write_table(pa.table({"text": texts, "again": texts}), tmp_path / "t.parquet")
    server = start_server("--data", tmp_path, "--device-memory", "2MiB")
    steps = [{"filter": "text = again"}, group(["text"], "count(*)"), {"sort": ["text"]}]
    assert server.rows({"from": "t", "steps": steps}) == [[text, 4] for text in texts[:500]]


def test_scratch_memory_is_shared_by_fewer_threads(small, referee):
    long = " || ".join(["upper(word)"] * 4)
    check(small, referee, a(group([], f"sum(length(lower({long})))", "max(items[1] + key)")), False)


def test_outputs(small, referee):
    steps = {"total": group([], "sum(v0)", "count(*)"), "most": {"filter": "v0 > 3000000"}}
    entries = {name: {"from": "g", "steps": [step]} for name, step in steps.items()}
    reply = small.plan({"with": {"g": GROUPED} | entries, "outputs": list(steps)}).ok().json
    for name, step in steps.items():
        want = referee.answer(a(*GROUPED["steps"], step)).to_pylist()
        assert want
        got = reply["outputs"][name]["rows"]
        assert {tuple(row) for row in got} == {tuple(row.values()) for row in want}
    assert reply["stats"]["spilled_bytes"] > 0


def test_a_repeated_plan_skips_its_failed_run(start_server, folder):
    server = start_server("--data", folder, "--device-memory", BUDGET)
    steps = [{"filter": "size >= $least"}, group(["key"], "max(id)")]

    def stats(least):
        return server.plan(a(*steps) | {"params": {"least": least}}).ok().json["stats"]

    first, second = stats(1), stats(1)
    assert first["spilled_bytes"] == second["spilled_bytes"] > 0
    assert second["rows_scanned"] < first["rows_scanned"]
    assert stats(999_990)["spilled_bytes"] == 0


def test_report(small):
    report = small.plan(GROUPED, spill=False).problem(507, "out_of_memory")
    assert (report["memory"], report["pointer"]) == ("device", "/steps/0")
    assert "/steps/0" in report["detail"]
    assert "Allow spilling or raise --device-memory" in report["detail"]
    assert sum(entry["size_bytes"] for entry in report["allocations"]) == report["in_use_bytes"]
    assert report["tried"]


def test_one_row_larger_than_the_budget(small):
    wide = {"columns": {"l": [list(range(1000))]}}
    plan = {
        "from": wide,
        "steps": [select("combinations(l, 2) as c", "len(l) as n"), {"sort": ["n"]}],
    }
    report = small.plan(plan).problem(507, "out_of_memory")
    assert "cannot be divided" in report["detail"]
    assert "Allow spilling" not in report["detail"]


@pytest.mark.parametrize(
    "steps",
    [
        [{"unnest": "l", "as": "e"}, select("[e, id] as pair", "text")],
        [{"filter": "id % 2 = 0"}, select("list_transform(l, x -> text || x) as texts")],
    ],
)
def test_one_long_row_costs_the_rest_neither_memory_nor_windows(start_server, tmp_path, steps):
    ids = range(10_000)
    lists = [list(range(20_000 if n == 10 else 1)) for n in ids]
    table = pa.table({"id": ids, "l": lists, "text": [f"text number {n}" for n in ids]})
    pq.write_table(table, tmp_path / "t.parquet")
    server = start_server("--data", tmp_path, "--device-memory", "8MiB")
    plan = {"from": "t", "steps": steps}
    assert difference(server.arrow(plan), Referee({"t": table}).answer(plan), True) is None
    assert server.plan(plan).ok().json["stats"]["kernels"] < 500


def test_a_later_row_larger_than_the_budget(small):
    steps = [select("combinations(l, 2) as c")]
    plan = {"from": {"columns": {"l": [[1, 2], list(range(1000))]}}, "steps": steps}
    assert "cannot be divided" in small.plan(plan).problem(507, "out_of_memory")["detail"]


def test_spills_count_against_the_host_budget(start_server, folder):
    flags = ("--device-memory", "512KiB", "--host-memory", "8MiB", *NO_DISK)
    server = start_server("--data", folder, *flags)
    plan = a({"union": "a"}, {"union": "a"}, {"sort": ["size"]})
    assert server.plan(plan).problem(507, "out_of_memory")["memory"] == "host"
    assert server.rows(a(group([], "count(*)"))) == [[ROWS]]


def test_spills_that_fit_the_host_only_in_turn(start_server):
    numbers = sequence(500_000)
    steps = [select("x", "sqrt(x) as r"), {"sort": ["-r"]}, {"limit": 400_000}, group([], "min(x)")]
    plan = {"from": {"columns": {"x": numbers}}, "steps": steps}
    alone = start_server("--device-memory", "2MiB")
    assert alone.plan(plan).ok().json["stats"]["spilled_bytes"] > 0
    budget = alone.get("/memory").json["host"]["peak_bytes"] * 2
    server = start_server("--device-memory", "2MiB", "--host-memory", budget, *NO_DISK)
    with ThreadPoolExecutor(6) as clients:
        assert list(clients.map(server.rows, [plan] * 6)) == [[[100_000]]] * 6


def test_a_wide_scan_holds_no_second_copy_of_its_table(start_server, tmp_path):
    values = np.random.default_rng(4).integers(0, 2**62, (40, 100_000))
    table = pa.table(list(values), [f"c{n}" for n in range(40)])
    pq.write_table(table, tmp_path / "t.parquet")
    server = start_server("--data", tmp_path, "--device-memory", "8MiB", "--host-memory", "48MiB")
    assert difference(server.arrow({"from": "t"}), table, True) is None


def test_many_top_rows_do_not_spill_the_rest(start_server):
    columns = {"x": sequence(600_000)}
    wide = select("x", *(f"sqrt(x + {n}) as r{n}" for n in range(15)))
    steps = [wide, {"sort": ["x desc"]}, {"limit": 40_000}]
    server = start_server("--device-memory", "2MiB", "--host-memory", "40MiB", *NO_DISK)
    got = server.arrow({"from": {"columns": columns}, "steps": steps})
    assert got["x"].to_pylist() == list(range(599_999, 559_999, -1))


def test_a_result_waits_for_the_room_that_another_holds(start_server):
    server = start_server("--device-memory", "1GiB", "--host-memory", "96MiB", *NO_DISK)
    plan = {"from": {"columns": {"x": sequence(1_000_000)}}}
    plan["steps"] = [{"sort": ["-x"]}, select(*(f"sqrt(x + {n}) as r{n}" for n in range(7)))]
    with closing(HTTPConnection(server.host, server.port)) as slow, ThreadPoolExecutor() as clients:
        slow.request("POST", "/plan?format=arrow", json.dumps(plan))
        unread = slow.getresponse()
        server.plan(plan, timeout_ms=200).problem(504, "timeout")
        waiting = [clients.submit(server.arrow, plan) for _ in range(2)]
        want = pa.ipc.open_stream(unread.read()).read_all()
        assert [reply.result() for reply in waiting] == [want] * 2
