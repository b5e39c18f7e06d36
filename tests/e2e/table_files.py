"""What the tests of tables, CSV and the store share."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

CSV = {"Content-Type": "text/csv"}


def parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(table), sink, **options)
    return sink.getvalue()


def arrow(table, stream=False, rows=None, **options):
    sink, table = io.BytesIO(), pa.table(table)
    new = pa.ipc.new_stream if stream else pa.ipc.new_file
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)
    return sink.getvalue()


def types(description):
    return {column["name"]: column["type"] for column in description["columns"]}


def read(server, name):
    return server.rows({"from": name})


def count_and_sum(server, name, column="x"):
    plan = {"from": name, "steps": [{"aggregate": ["count(*) as n", f"sum({column}) as total"]}]}
    return server.rows(plan)[0]


def names(server, kind="tables"):
    return [entry["name"] for entry in server.get(f"/{kind}").ok().json[kind]]
