"""POST /sql: its bodies and errors, and the statements that define and describe."""

import shutil
import threading
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from harness import ROOT
from table_files import arrow, names, parquet, types


@pytest.fixture
def db(start_server):
    return start_server()


def rows(server, sql, params=None):
    body = sql if params is None else {"sql": sql, "params": params}
    return server.post("/sql", body).ok().json["rows"]


def fault(server, sql, status=400):
    reply = server.post("/sql", sql)
    assert reply.status == status, reply.text
    return reply.json


def stored(server):
    return {path.name for path in (server.store / "files").iterdir()}


def test_bodies_and_replies(server):
    assert rows(server, "\ufeff-- one\nselect 1; ;select ';' -- ;") == [[";"]]
    assert rows(server, "select ?; select ?, '?', ?", [1, 2, "'"]) == [[2, "?", "'"]]
    assert rows(server, "select 1; select $a + $a", {"a": 2}) == [[4]]
    assert server.post("/sql?format=csv", "drop table if exists nothing").text == "count\r\n0\r\n"
    query = {"sql": "select 1 as a"}
    assert server.post("/sql", query | {"type": "json"}).json == [{"a": 1}]
    assert server.post("/sql", query | {"type": "exec"}).ok().body == b""
    table = pa.ipc.open_stream(server.post("/sql", query | {"type": "arrow"}).body).read_all()
    assert table.to_pylist() == [{"a": 1}]
    for body in (
        "",
        ";",
        b"select '\xff'",
        "{",
        query | {"type": "xml"},
        {"from": "t"},
        {"sql": 1},
    ):
        fault(server, body)


def test_now_is_fixed_for_a_request_and_random_is_not(db):
    both = "select now() as t, random() as r"
    counts = "select count(distinct t), count(distinct r) from drawn"
    assert rows(db, f"create table drawn as {both}; insert into drawn {both}; {counts}") == [[1, 2]]
    assert rows(db, f"insert into drawn {both}; {counts}") == [[2, 3]]


def test_an_error_has_its_place_and_stops_the_rest(db):
    rows(db, "create table t (a int, é varchar)")
    for sql, place in [
        ("insert into t values (1, 'é');\nselect 'é', ?, nothing from t", (2, 16)),
        ("select 1;\n\nupdate t set é = 'é' || ? where\n  nothing", (4, 3)),
        ("update t set nothing = 1", (1, 14)),
        ("select 1,\r\n 2, -- a return ends a line\r  nothing", (3, 3)),
        ("insert into t values (1, 'é'),\n (2, nothing)", (2, 6)),
        ("insert into t values (1, 'é'),\n (2)", (2, 2)),
        ("create view v(b) as select nothing from t", (1, 28)),
    ]:
        problem = fault(db, {"sql": sql + "; drop table t", "params": ["x"] * sql.count("?")})
        assert (problem["line"], problem["column"]) == place, problem
    assert fault(db, "select 1; select 2; drop view v", 404)["statements_done"] == 2
    assert fault(db, "drop table t; selec 1")["column"] == 15
    lines = db.post("/sql?format=text", "delete from t where b").text.splitlines()
    shown = next(n for n, line in enumerate(lines) if line.endswith("delete from t where b"))
    assert lines[shown + 1].index("^") == len(lines[shown]) - 1
    assert rows(db, "from t") == [[1, "é"]]


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("create table t (a int primary key)", "constraint"),
        ("create table t (a int not null)", "constraint"),
        ("create table t (a int, check (a > 0))", "constraint"),
        ("create table t (a int default 1)", "default"),
        ("create table t (a geometry)", "geometry"),
        ("create table t (a int, A int)", "two columns"),
        ("create temp table t (a int)", "temporary"),
        ("create index i on t (a)", "index"),
        ("create view v as select ?", "?"),
        ("begin", "transaction"),
        ("insert into t values (1) on conflict do nothing", "on conflict"),
        ("delete from t returning *", "returning"),
        ("with t as (select 0 as rowid) delete from t", "with"),
        ("explain delete from t", "explain delete"),
        ("copy t to 'a.csv'", "copy"),
        ("update t set a = 1 + unnest([5, 6])", "unnest"),
    ],
)
def test_what_is_refused_is_named(server, sql, named):
    assert named in fault(server, sql)["detail"]
    assert not names(server)


def test_surplus_parameters_are_refused(db):
    for sql in ("select ?, '?'", "select ?; select '?'"):
        assert "outside quotes is 1" in fault(db, {"sql": sql, "params": [1, 2]})["detail"]


def test_a_statement_without_a_plan_has_the_same_stats(db):
    replies = [db.post("/sql", sql).ok().json for sql in ("select 1", "drop table if exists u")]
    assert replies[0]["stats"].keys() == replies[1]["stats"].keys()


def test_create_and_drop(db):
    assert rows(db, "create table T(a, b) as values (1, 'x'), (2, 'y')") == [[2]]
    for sql in ("create table t (c int)", "create or replace view t as select 1", "drop view t"):
        fault(db, sql, 409)
    assert rows(db, "create table if not exists t as select nothing") == [[0]]
    assert rows(db, "create or replace table t as from t where a > 1; from t") == [[2, "y"]]
    rows(db, "create view v(n) as select a * $k from t", {"k": 10})
    assert (rows(db, "from v"), rows(db, "select n from v", {"k": 3})) == ([[20]], [[6]])
    fault(db, "insert into v values (1)", 409)
    fault(db, "create or replace view v as from v")
    assert (names(db), names(db, "views")) == (["T"], ["v"])
    rows(db, "drop table t; drop view V; drop table if exists t")
    assert rows(db, "show tables") == [] and not stored(db)


def test_alter_table(start_server):
    db = start_server()
    rows(db, "create table t(a, b) as values (1, '2')")
    before = stored(db)
    rows(db, "alter table t add c date; alter table t add column if not exists C int")
    rows(db, "alter table t add d int[]; insert into t values (3, '4', '2024-01-01', [5])")
    assert before < stored(db) and len(stored(db)) == 3
    db.kill()
    db = start_server("--store", db.store)
    assert rows(db, "from t") == [[1, "2", None, None], [3, "4", "2024-01-01", [5]]]
    for action in ("drop c", "drop if exists c", "rename a to e", "alter b type int using b || e"):
        rows(db, f"alter table t {action}")
    for action in ("add b int", "rename e to B"):
        fault(db, f"alter table t {action}", 409)
    for action in ("drop c", "add f int not null", "alter b set default 1", "rename to u"):
        fault(db, f"alter table t {action}")
    assert types(db.get("/tables/t").json) == {"e": "int32", "b": "int32", "d": "list<int32>"}
    assert rows(db, "from t") == [[1, 21, None], [3, 43, [5]]]


def test_schemas(start_server):
    db = start_server()
    fault(db, "create table s.t (a int)", 404)
    rows(db, "create schema S; create table s.t as select 1 as a; create view s.v as from s.t")
    rows(db, "create table main.t as select 2 as a; update s.t set a = t.a + 2")
    db.kill()
    db = start_server("--store", db.store)
    assert rows(db, "show all tables") == [
        ["S", "t", "BASE TABLE"],
        ["S", "v", "VIEW"],
        ["main", "t", "BASE TABLE"],
    ]
    assert (rows(db, "show tables"), rows(db, "from s.v")) == ([["t"]], [[3]])
    assert db.get("/tables/s.t").ok().json["rows"] == 1
    for sql in ("create schema s", "drop schema s", "drop schema main"):
        fault(db, sql, 409)
    rows(db, "drop schema s cascade; drop schema if exists s")
    assert (names(db), names(db, "views"), rows(db, "show schemas")) == (["t"], [], [["main"]])


def test_insert_converts_as_cast_does(db):
    rows(db, "create table t (i int, d decimal(5,2), day date, l int[], s struct(x text))")
    values = "('7', 1.005, '2024-02-29', [1], {x: 'a'}), (2.5::double, ?, default, [], null)"
    assert rows(db, f"insert into t values {values}", [3]) == [[2]]
    rows(db, "insert into t (day, I) select date '2020-01-01', 9; insert into t default values")
    rows(db, "with q as (select 4 as d, 5 as i) insert into t by name from q")
    want = [
        [7, Decimal("1.01"), "2024-02-29", [1], {"x": "a"}],
        [2, 3, None, [], None],
        [9, None, "2020-01-01", None, None],
        [None] * 5,
        [5, 4, None, None, None],
    ]
    assert rows(db, "from t") == want
    before = stored(db)
    for sql in ("values (1), ('x')", "values (1), (3000000000)", "select i * 1e10 from t"):
        assert db.post("/sql", f"insert into t (i) {sql}").status in (400, 422)
    for sql in ("select 1", "(i) select 1, 2", "(i, i) values (1, 2)", "by name select 1 as x"):
        fault(db, f"insert into t {sql}")
    assert rows(db, "insert into t from t where false") == [[0]]
    assert (rows(db, "from t"), stored(db)) == (want, before)


def test_a_long_list_of_values_is_one_write(db):
    rows(db, "create table t (i int, s text)")
    sql = "insert into t values " + ",\n".join(f"(-{n}, ?)" for n in range(5000))
    params = [str(n) for n in range(5000)]
    problem = fault(db, {"sql": sql + ",\n('x', 'y')", "params": params}, 422)
    assert (problem["line"], problem["column"], len(stored(db))) == (5001, 2, 1)
    assert "5001" in fault(db, {"sql": sql, "params": [*params, "more"]})["detail"]
    assert rows(db, sql, params) == [[5000]]
    assert rows(db, "from t") == [[-n, str(n)] for n in range(5000)]


def test_inserts_that_follow_each_other_are_one_write(db):
    rows(db, "create table t (i int, s text)")
    dump = [f"insert into t values ({n}, '(?)');" for n in range(10)]
    assert rows(db, "\n".join(dump)) == [[1]] and len(stored(db)) == 2
    dump[7] = "insert into t values (7, 'a'), ('x', 'b');"
    problem = fault(db, "\n".join(dump), 422)
    assert (problem["line"], problem["statements_done"]) == (8, 7)
    counted = "insert into t (i) values ((select count(*) from t));"
    rows(db, f"insert into t (i) values (?); {counted * 2} insert into t (s) values (?)", [-1, 5])
    assert rows(db, "select list(i) from t") == [[[*range(10), *range(7), -1, 18, 19, None]]]


def test_only_files_with_chosen_rows_are_written_again(db):
    order = []
    for n in range(4):
        (db.post if n else db.put)("/tables/t", parquet({"x": np.arange(10) + 10 * n})).ok()
        order += stored(db) - set(order)
    assert rows(db, "update t set x = -x where x in (12, 13)") == [[2]]
    assert set(order) - stored(db) == {order[1]}
    assert rows(db, "delete from t where x between 0 and 9 or x = 35") == [[11]]
    assert (set(order) & stored(db), len(stored(db))) == ({order[2]}, 3)
    before = stored(db)
    assert rows(db, "delete from t where x > 99") == [[0]]
    assert db.post("/sql", "update t set x = x * 400000000000000000").status == 422
    assert stored(db) == before
    want = [10, 11, -12, -13, *range(14, 35), *range(36, 40)]
    assert rows(db, "from t") == [[x] for x in want]
    assert rows(db, "truncate t") == [[len(want)]]
    assert types(db.get("/tables/t").json) == {"x": "int64"}


def test_types_outlast_the_files_that_gave_them(db):
    db.put("/tables/t", arrow({"k": pa.array([0], pa.int8()), "a": [None], "b": [None]})).ok()
    db.post("/tables/t", arrow({"k": [1], "a": pa.array([1], pa.int32())})).ok()
    db.post("/tables/t", arrow({"k": [2, 3], "a": [2, 3]})).ok()
    rows(
        db, "delete from t where k = 1; update t set b = [k] where k = 3; delete from t where k = 0"
    )
    assert types(db.get("/tables/t").json) == {"k": "int8", "a": "int32", "b": "list<int8>"}
    assert rows(db, "from t") == [[2, 2, None], [3, 3, [3]]]


def test_each_type_keeps_its_name(db):
    kinds = (
        "BOOLEAN UTINYINT BIGINT FLOAT DECIMAL(38,9) DATE TIME TIMESTAMP_NS INTERVAL BLOB".split()
    )
    kinds += ["TIMESTAMP WITH TIME ZONE", 'STRUCT("a b" VARCHAR[], c DOUBLE)[]']
    rows(db, f"create table t ({', '.join(f'c{n} {kind}' for n, kind in enumerate(kinds))})")
    rows(db, "insert into t default values; update t set c0 = true")
    assert [row[1] for row in rows(db, "describe t")] == kinds


def test_other_writers_files_are_rewritten_faithfully(db, shared_data):
    rewritten = 0
    for path in sorted((shared_data / "parquet").rglob("*.parquet")):
        if "large_string" in path.name:
            continue
        if db.put("/tables/t", path).status != 200 or db.plan({"from": "t"}).status != 200:
            continue
        before = db.plan({"from": "t"}).json
        rewritten += bool(rows(db, "delete from t where rowid % 3 = 1")[0][0])
        after = db.plan({"from": "t"}).json
        kept = [row for n, row in enumerate(before["rows"]) if n % 3 != 1]
        assert (after["columns"], after["rows"]) == (before["columns"], kept), path.name
    assert rewritten > 10


def test_a_column_named_rowid(db):
    rows(db, "create table t(rowid) as values (7), (0), (1); delete from t where rowid = 0")
    assert rows(db, "from t") == [[7], [1]]


def test_a_table_larger_than_the_budget(start_server):
    db = start_server("--host-memory", "32MiB", "--device-memory", "32MiB")
    x = np.arange(1_000_000)
    db.put("/tables/t", parquet({"x": x, "s": x.astype(str)}, row_group_size=50_000)).ok()
    assert rows(db, "update t set s = s || '!' where x % 3 > 0") == [[666_666]]
    assert rows(db, "delete from t where x % 2 = 1") == [[500_000]]
    check = "select count(*) from t where x = 2 * rowid and s = x || if(x % 3 > 0, '!', '')"
    assert rows(db, check) == [[500_000]]


def test_a_write_that_times_out_changes_nothing(db):
    endless = "select i from range(1000000000000) t(i) where i % 1000003 = 1"
    body = {"sql": f"create table t (i bigint); insert into t {endless}"}
    problem = fault(db, body | {"options": {"timeout_ms": 500}}, 504)
    if problem["statements_done"]:
        assert (rows(db, "from t"), len(stored(db))) == ([], 1)
    assert not list((db.store / "scratch").iterdir())


def test_concurrent_updates_lose_nothing(db):
    rows(db, "create table t as select 0 as n")
    threads = [
        threading.Thread(target=rows, args=(db, "update t set n = n + 1;" * 5)) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert rows(db, "from t") == [[20]]


def test_the_data_folder_and_the_reading_token_write_nothing(start_server, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/d.csv").write_text("x\n1\n")
    for name in ("write", "read"):
        (tmp_path / name).write_text(name * 8)
    tokens = ["--token-file", tmp_path / "write", "--read-token-file", tmp_path / "read"]
    db = start_server("--data", tmp_path / "data", *tokens)
    writes = ["insert into d values (2)", "delete from D", "update d set x = 2", "drop table d"]
    writes += ["create or replace table d (x int)", "with a as (select 1) delete from d"]
    db.headers = {"Authorization": "Bearer " + "read" * 8}
    for sql in [*writes, "select 1; create schema s"]:
        fault(db, sql, 403)
    assert rows(db, "summarize d; explain analyze from d; show tables") == [["d"]]
    db.headers = {"Authorization": "Bearer " + "write" * 8}
    for sql in writes:
        assert "data folder" in fault(db, sql, 409)["detail"]
    assert rows(db, "from d") == [[1]]


def test_information_schema(db):
    rows(
        db,
        "create table t (a int, b decimal(5,2)[]); create view v as select b[a] as c from t",
    )
    rows(db, "create view own as select table_name from information_schema.columns")
    rows(db, "create table u (a int); create view broken as from u; drop table u")
    listing = """select table_name, table_type, column_name, ordinal_position, data_type
                 from information_schema.tables left join information_schema.columns
                 using (table_name) order by 1, 4"""
    assert rows(db, listing) == [
        ["broken", "VIEW", None, None, None],
        ["own", "VIEW", "table_name", 1, "VARCHAR"],
        ["t", "BASE TABLE", "a", 1, "INTEGER"],
        ["t", "BASE TABLE", "b", 2, "DECIMAL(5,2)[]"],
        ["v", "VIEW", "c", 1, "DECIMAL(5,2)"],
    ]
    for count in (4, 5):
        assert db.rows({"sql": "select count(*) from own"}) == [[count]]
        rows(db, "create table if not exists w (a int)")
    assert [row[:3] for row in rows(db, "show v")] == [["c", "DECIMAL(5,2)", "YES"]]


def test_summarize(server):
    query = (
        "from (values (1, 'a', [1]), (3, null, null), (5, 'b', null), (null, 'a', [])) t(n, s, l)"
    )
    assert rows(server, f"summarize {query}") == [
        ["n", "INTEGER", "1", "5", 3, "3.0", "2.0", "1", "3", "5", 4, 25],
        ["s", "VARCHAR", "a", "b", 2, *[None] * 5, 4, 25],
        ["l", "INTEGER[]", *[None] * 8, 4, 50],
    ]
    inner = 'select count, null_percentage from (summarize select 1 as "\'" where false)'
    assert server.rows({"sql": inner}) == [[0, None]]


def test_explain_analyze_counts_each_step(db):
    db.put("/tables/t", parquet({"x": np.arange(1000)})).ok()
    query = "select x % 7 as k, count(*) from t where x % 10 = 3 group by k"
    plain, steps = rows(db, f"explain {query}"), rows(db, f"explain analyze {query}")
    assert plain == [step[:2] for step in steps]
    actual = {step[0].split()[1]: step[2] for step in steps}
    assert (actual["scan"], actual["filter"], actual["aggregate"]) == (1000, 100, 7)
    assert sum(step[3] or 0 for step in steps) > 0


def test_a_view_reads_its_own_schema_first(start_server, tmp_path):
    shutil.copytree(ROOT / "tests/store/plain-types", tmp_path / "store")
    server = start_server("--store", tmp_path / "store")
    server.post(
        "/sql",
        b"""create table u as select 'main' x; create table w as select 'main' x;
        create view plain as from t;
        create view s.w as from w;
        create view s.many as with c as (from t) select (from c), (select t.x from t),
          (from main.t), (from plain), (from u), (from w)""",
    ).ok()
    server.stop()
    server = start_server("--store", tmp_path / "store")
    assert server.rows({"from": "s.v"}) == [["main"]]  # which an earlier version stored
    for _ in range(3):
        assert server.rows({"from": "s.many"}) == [["s", "s", "main", "main", "main", "main"]]
    server.post("/sql", b"create table s.u as select 's' x").ok()
    assert server.rows({"from": "s.many"}) == [["s", "s", "main", "main", "s", "main"]]
