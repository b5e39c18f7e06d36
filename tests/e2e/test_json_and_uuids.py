"""Columns of the types json and uuid, in tables and files."""

import io
import json
import shutil
import uuid

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import ROOT

A = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
B = "b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12"
LOUD_A, LOUD_B = A.upper(), B.upper()

SETUP = f"""
create table t (n int, u uuid, j json, us uuid[], s struct(u uuid, j json), js json[], v varchar);
insert into t values
  (1, '{LOUD_A}', '[10, {{"a": 1}}]', ['{LOUD_B}', null], {{u: '{LOUD_A}', j: '[5]'}}, ['1', '"x"'],
   '{LOUD_B}'),
  (2, '{{{B.replace("-", "")}}}', {{k: 'x'}}, '[{LOUD_A}]', null, [{{a: 1}}], '{LOUD_A}'),
  (3, null, null, null, null, null, null);
insert into t (n, u, j) select n + 10, v, to_json(v) from t;
update t set u = '{LOUD_B}', j = [7, 8] where n = 13;
create table copied as
  select n, u, j, u::varchar plain, j::varchar doc, upper(u::varchar) loud from t;
alter table copied add more uuid;
alter table copied alter loud type uuid;
alter table copied rename u to id
"""


def run(server, sql):
    return server.post("/sql", sql.encode())


def rows(server, sql):
    return server.rows({"sql": sql})


def types(server, table):
    return [row[1] for row in rows(server, f"describe {table}")]


def append(server, body):
    is_csv = body.startswith(b"u,")
    return server.post("/tables/t", body, {"Content-Type": "text/csv"} if is_csv else {})


def as_arrow(table):
    out = io.BytesIO()
    with pa.ipc.new_stream(out, table.schema) as writer:
        writer.write_table(table)
    return out.getvalue()


def as_parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


def marked():
    ids = pa.array([uuid.UUID(A).bytes, None], pa.uuid())
    documents = pa.array(["[1,2]", None], pa.json_())
    lists = pa.ListArray.from_arrays([0, 2, 2], ids)
    return pa.table({"u": ids, "j": documents, "l": lists, "again": ids})


QUERIES = [
    "select n, u, j, us, s.u, s.j, js from t",
    f"select n from t where u = '{LOUD_A}'",
    f"select n, u <> '{LOUD_A}', u in ('{LOUD_A}', '{LOUD_B}'), u >= '{LOUD_B}' from t",
    f"select n, s.u = '{LOUD_A}', us[1] = '{LOUD_B}', list_contains(us, '{LOUD_B}') from t",
    f"select n, nullif(u, '{LOUD_A}'), coalesce(u, '{LOUD_A}') from t",
    f"select n, case u when '{LOUD_A}' then 1 end from t",
    f"select n, us = ['{LOUD_A}'], list_position(us, '{LOUD_B}') from t",
    f"select n, lag(u, 1, '{LOUD_A}') over (order by n) from t",
    f"select n, u::varchar = '{LOUD_A}' from t",
    "select a.n, b.n from t a join t b on a.u = b.v",
    "select a.n, b.n from t a join (select n, v as u from t) b using (u)",
    "select n, j[1], j.k, s.j[0], json_object('j', j), to_json(js), js[1].a from t",
    f"select max(u) = '{LOUD_B}', typeof(min(u)), typeof(list(j)), typeof(uuid()) from t",
    "select typeof(u || 'x'), typeof(j || 'x'), typeof(concat(u)), typeof(upper(j)) from t",
    'select u::json, u::json::uuid, \'[1, "a", {"b": null}]\'::json::json[] from t',
    "select n, js::varchar from t",
    "select n, hex(u::blob), u::blob::uuid, hex((us::blob[])[1]) from t",
    f"select n, upper(u::varchar) in (u), v in (u, us[1]), '{LOUD_A}' in (u, us[1]) from t",
    "select column_name, column_type from (describe t)",
    "select column_name, column_type from (describe copied)",
    f"select n, id = '{LOUD_A}', plain = '{LOUD_A}', j[1], doc[1], loud from copied",
]


def test_stored_columns_answer_as_duckdb_does(start_server, tmp_path):
    server = start_server("--store", tmp_path)
    run(server, SETUP).ok()
    server.stop()
    server = start_server("--store", tmp_path)
    duck = duckdb.connect()
    duck.execute(SETUP)
    wrong = {}
    for query in QUERIES:
        want = json.loads(json.dumps(duck.sql(query).fetchall(), default=str))
        got = rows(server, query)
        if sorted(got, key=str) != sorted(want, key=str):
            wrong[query] = (got, want)
    assert not wrong, wrong
    # DuckDB refuses these.
    tests = f"u = any(['{LOUD_A}']), u in ['{LOUD_A}', 'x'], us[1] in [v], v in us, u = 'x'"
    assert rows(server, f"select {tests} from t where n = 1") == [[True] * 4 + [False]]
    assert rows(server, "select count(*) from t where u in (select v from t)") == [[5]]
    assert rows(server, "select count(*) from t where v in (select u from t)") == [[2]]
    for spelling in (A, LOUD_A, B, LOUD_A):
        found = server.rows({"sql": "select min(u) from t where u = ?", "params": [spelling]})
        assert found == [[spelling.lower()]]


def test_what_is_not_valid_is_refused(start_server):
    server = start_server()
    run(server, f"create table t (u uuid, j json, l uuid[]); insert into t (u) values ('{A}')").ok()
    for statement in [
        "insert into t (u) values ('x')",
        "insert into t (j) values ('{')",
        "insert into t (l) values (['x'])",
        "insert into t (u) select 'x'",
        "update t set j = 'x'",
    ]:
        assert run(server, statement).json["code"] == "invalid_value"
    claims = pa.schema([pa.field("u", pa.string(), metadata={"sluice:text": "uuid"})])
    for body in [
        b"u,j\nx,1\n",
        f"u,j\n{A},x\n".encode(),
        b'{"l": ["x"]}\n' * 2,
        as_parquet(pa.table({"u": [A + "0"]})),
        as_arrow(pa.table({"u": ["x"]}, claims)),
        as_arrow(pa.table({"j": pa.array(["{"], pa.json_())})),
    ]:
        assert ", which is not " in append(server, body).json["detail"]
    assert server.put("/tables/n.csv?types=u:uuid", b"u,n\nx,1\n").json["code"] == "type_mismatch"
    assert rows(server, "from t") == [[A, None, None]]


def test_appends_take_the_tables_types(start_server):
    server = start_server()
    server.put("/tables/t?types=u:uuid,j:json", f"u,j\n{LOUD_B},[1]\n".encode()).ok()
    plain = pa.table({"u": [LOUD_A, None], "j": ['"x"', None]})
    server.post("/tables/t", as_parquet(plain)).ok()
    server.post(
        "/tables/t", f'{{"u": "{LOUD_A}", "j": "a\\"b"}}\n{{"j": {{"k":2}}}}\n'.encode()
    ).ok()
    assert rows(server, f"select j from t where u = '{A}'") == [['"x"'], ['"a\\"b"']]
    # The file that gave the types is left out.
    run(server, f"delete from t where u = '{LOUD_B}'").ok()
    assert types(server, "t") == ["UUID", "JSON"]
    assert rows(server, "select u, j.k from t") == [[A, None], [None, None], [A, None], [None, "2"]]


@pytest.mark.parametrize("write", [as_arrow, as_parquet])
def test_files_tell_their_types(start_server, tmp_path, write):
    name = "arrow" if write is as_arrow else "parquet"
    (tmp_path / "mixed").mkdir()
    (tmp_path / f"file.{name}").write_bytes(write(marked()))
    (tmp_path / f"mixed/1.{name}").write_bytes(write(marked()))
    (tmp_path / f"mixed/2.{name}").write_bytes(write(pa.table({"u": ["x"], "j": ["x"]})))
    server = start_server("--data", tmp_path)
    server.put("/tables/sent", write(marked())).ok()
    reply = server.post(f"/sql?format={name}", b"from file").ok().body
    server.put("/tables/back", reply).ok()
    for table in ("file", "sent", "back"):
        assert types(server, table) == ["UUID", "JSON", "UUID[]", "UUID"]
        found = rows(server, f"select u, j[1], l from {table} where again = '{LOUD_A}'")
        assert found == [[A, "2", [A, None]]]
    assert rows(server, "select u, j[1] from mixed") == [[A, "["], [None, None], ["x", "x"]]


def test_replies_have_strings(start_server):
    server = start_server()
    server.put("/tables/t", as_arrow(marked())).ok()
    query = b"select u, j from t limit 1"
    columns = server.post("/sql", query).json["columns"]
    assert [column["type"] for column in columns] == ["string", "string"]
    table = pa.ipc.open_stream(server.post("/sql?format=arrow", query).body).read_all()
    assert table.schema.types == [pa.string(), pa.string()]
    assert table.to_pylist() == [{"u": A, "j": "[1,2]"}]


def test_json_lines_hold_documents_as_they_are(start_server):
    server = start_server()
    made = """create table t as select e'{"a b": [1,\n 2, ], "c": ", ]\\\\"",}'::json j,
      '"x"'::json s, [{k: '1'::json}, null] l, null::json n, '[1]' plain"""
    run(server, made).ok()
    body = server.post("/sql?format=jsonl", b"from t").ok().body
    assert body == (
        b'{"j":{"a b":[1,2],"c":", ]\\""},"s":"x","l":[{"k":1},null],"n":null,"plain":"[1]"}\n'
    )
    server.post("/tables/t", body, {"Content-Type": "application/x-ndjson"}).ok()
    assert server.post("/sql?format=jsonl", b"from t").body == body * 2


def test_tables_of_earlier_versions_keep_their_types(start_server, tmp_path):
    shutil.copytree(ROOT / "tests/store/plain-types", tmp_path / "store")
    server = start_server("--store", tmp_path / "store")
    for _ in range(2):
        assert types(server, "from_arrow") == ["BLOB", "VARCHAR", "BLOB[]", "BLOB"]
        assert types(server, "from_parquet") == ["VARCHAR", "VARCHAR", "VARCHAR[]", "VARCHAR"]
        assert rows(server, "from declared") == [["X", "not JSON"]]
        server.post("/tables/from_arrow", as_arrow(marked())).ok()
        server.post("/tables/from_parquet", as_parquet(marked())).ok()
        run(server, "delete from from_arrow where rowid < 2").ok()
        run(server, "delete from from_parquet where rowid < 2").ok()
    assert rows(server, "select max(octet_length(u)) from from_arrow") == [[16]]
