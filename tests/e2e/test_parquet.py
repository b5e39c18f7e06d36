"""Parquet's pages in each of their forms, and reading only the rows that a query needs."""

import decimal
import itertools
import shutil
import struct

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from harness import ROOT
from table_files import parquet, thrift, varint

ROWS = 40_000


def decimals(numbers, digits):
    values = [
        decimal.Decimal(f"{each * 10 ** max(digits - 18, 0)}e-2") for each in numbers.tolist()
    ]
    return pa.array(values, pa.decimal128(digits, 2))


def flat_columns(random):
    """Each type, with few and many values, and with no nulls, scattered ones and long runs."""
    few, many = random.integers(-3, 4, ROWS), random.integers(-(10**9) + 1, 10**9, ROWS)
    late = np.where(np.arange(ROWS) == ROWS - 5, 2**31, many)
    columns = {
        "bool": pa.array(few > 0),
        "int8": pa.array(many.astype(np.int8)),
        "uint16": pa.array(many.astype(np.uint16)),
        "int32": pa.array(few.astype(np.int32)),
        "uint32": pa.array(many.astype(np.uint32)),
        "int64": pa.array(late),
        "runs": pa.array(np.arange(ROWS) // 900 - 2**31 - 1),
        "uint64": pa.array(many.astype(np.uint64)),
        "float32": pa.array(few.astype(np.float32) / 3),
        "float64": pa.array(many / 7),
        "date": pa.array(many.astype(np.int32) % 9000, pa.date32()),
        "few": pa.array([["", "é", "x" * 70][each % 3] for each in few]),
        "text": pa.array([f"{each}ü" * (each % 11) for each in many]),
        "binary": pa.array([bytes([each % 256]) * (each % 5) for each in many]),
        "decimal3": decimals(few, 3),
        "decimal9": decimals(many, 9),
        "decimal18": decimals(many * 10**9, 18),
        "decimal30": decimals(many * 10**9, 30),
        "decimal38": decimals(many * 10**9, 38),
    }
    masks = {"some": random.random(ROWS) < 0.8, "late": np.arange(ROWS) % 25_000 > 21_000}
    for (name, values), (kind, mask) in itertools.product(list(columns.items()), masks.items()):
        columns[f"{name}_{kind}"] = pc.if_else(mask, values, None)
    table = pa.table(columns)
    return table.cast(
        pa.schema([each.with_nullable("_" in each.name) for each in table.schema])
    ).append_column("none", pa.nulls(ROWS, pa.string()))


def other_encodings(table):
    by_type = {pa.bool_(): "RLE", pa.string(): "DELTA_BYTE_ARRAY"}
    by_type[pa.binary()] = "DELTA_LENGTH_BYTE_ARRAY"
    return {
        each.name: "DELTA_BINARY_PACKED"
        if pa.types.is_integer(each.type)
        else by_type.get(each.type, "BYTE_STREAM_SPLIT")
        for each in table.schema
    }


WRITERS = {
    "default": pq.write_table,
    "small groups": lambda table, path: pq.write_table(
        table, path, 999, compression="none", store_decimal_as_integer=True
    ),
    "full dictionaries": lambda table, path: pq.write_table(
        table, path, dictionary_pagesize_limit=9000, data_page_size=3000, data_page_version="2.0"
    ),
    "other encodings": lambda table, path: pq.write_table(
        table, path, use_dictionary=False, column_encoding=other_encodings(table), compression="lz4"
    ),
    "polars": lambda table, path: pl.DataFrame(table).write_parquet(path),
    "duckdb": lambda table, path: duckdb.from_arrow(table).write_parquet(str(path)),
    "duckdb 2": lambda table, path: duckdb.from_arrow(table).query(
        "rows", f"copy rows to '{path}' (parquet_version v2)"
    ),
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("pages"), flat_columns(np.random.default_rng(1))
    for name, write in WRITERS.items():
        write(table, folder / f"{name}.parquet")
    return folder, table


# On the small budget a row group is many segments, which threads start to read in its middle.
@pytest.mark.parametrize("flags", [(), ("--device-memory", "8MiB", "--threads", 3)])
def test_flat_columns_from_each_writer(start_server, written, flags):
    folder, want = written
    server = start_server("--data", folder, *flags)
    for name in WRITERS:
        got = server.arrow({"from": name})
        assert [each for each in want.column_names if got[each] != want[each]] == [], name


def lists_of(random, values, count, null_share=0.2):
    """So many lists with all of the values. Many are empty, and one has half of them."""
    ends = np.sort(random.integers(len(values) // 2, size=count - 1))
    ends[count // 2 :] += len(values) // 2
    offsets = np.concatenate([[0], ends, [len(values)]]).astype(np.int32)
    nulls = (np.diff(offsets) == 0) & (random.random(count) < 2 * null_share)
    return pa.ListArray.from_arrays(offsets, values, mask=pa.array(nulls))


def nested_columns(random, flat, rows=ROWS // 4):
    def structs(**fields):
        length = len(next(iter(fields.values())))
        mask = pa.array(random.random(length) < 0.2)
        return pa.StructArray.from_arrays(list(fields.values()), list(fields), mask=mask)

    leaves = {name: flat[name].combine_chunks() for name in flat.column_names}
    names = ["bool_some", "int8", "uint16_late", "int64", "float32_some", "decimal30_some", "few"]
    columns = {name: lists_of(random, leaves[name], rows) for name in names}
    points = structs(x=leaves["float64"], y=leaves["int32_some"], name=leaves["few_some"])
    required = pa.list_(pa.field("item", pa.float64(), nullable=False))
    return pa.table(
        columns
        | {
            "required": lists_of(random, leaves["float64"], rows, 0).cast(required),
            "points": lists_of(random, points, rows),
            "deep": lists_of(random, structs(inner=lists_of(random, points, 2 * rows)), rows),
            "grid": lists_of(random, lists_of(random, leaves["date_some"], rows), rows),
            "outer": structs(middle=structs(point=points[:rows], marks=columns["int8"])),
        }
    )


def test_nested_columns_from_each_writer(start_server, written, tmp_path):
    want = nested_columns(np.random.default_rng(2), written[1])
    writers = {name: write for name, write in WRITERS.items() if name != "other encodings"}
    writers["rows across pages"] = lambda table, path: pq.write_table(
        table, path, data_page_size=500, write_batch_size=77, use_dictionary=False
    )
    for name, write in writers.items():
        write(want, tmp_path / f"{name}.parquet")
    server = start_server("--data", tmp_path)
    for name in writers:
        got = server.arrow({"from": name}).cast(want.schema)
        assert [each for each in want.column_names if got[each] != want[each]] == [], name


def file_of_page(values, page, codec=0, encoding=0, entries=None):
    """One required int32 column in one data page, perhaps after a dictionary."""
    body = b""
    if entries is not None:
        packed = struct.pack(f"<{len(entries)}i", *entries)
        body = (
            thrift({1: 2, 2: len(packed), 3: len(packed), 7: {1: len(entries), 2: 0}})[1] + packed
        )
    header = {1: 0, 2: 4 * values, 3: len(page), 5: {1: values, 2: encoding, 3: 3, 4: 3}}
    body += thrift(header)[1] + page
    count, size, start = ((6, varint(2 * each)) for each in (values, len(body), 4))
    chunk = {1: 1, 2: (9, b"\x15\0"), 3: (9, b"\x18\1x"), 4: codec, 5: count, 6: size, 7: size}
    group = {1: [{2: start, 3: chunk | {9: start}}], 2: size, 3: count}
    schema = [{4: b"root", 5: 1}, {1: 1, 3: 0, 4: b"x"}]
    footer = thrift({1: 1, 2: schema, 3: count, 4: [group]})[1]
    return b"PAR1" + body + footer + struct.pack("<I", len(footer)) + b"PAR1"


def snappy_stream(random, pair_share):
    """Elements of every kind, also those that Snappy's own encoder never writes.

    In numbers of eight bytes, they come as pairs of a short literal and a short copy.
    """
    stream, content, kind, length = b"", bytearray(), 1, 0
    while len(content) < 3000 or len(content) % 4:
        if random.random() >= pair_share or not content:
            kind, length = int(random.integers(4)) if content else 0, int(random.integers(1, 65))
        elif kind:
            kind, length = 0, int(random.integers(1, 5))
        else:
            kind, length = int(random.integers(1, 3)), max(8 - length, 4)
        if kind == 0:
            extra = (
                int(random.integers(1, 5))
                if length > 60 or random.random() > 0.8 + pair_share
                else 0
            )
            tag = bytes([(59 + extra if extra else length - 1) << 2])
            content += (literal := random.bytes(length))
            stream += tag + (length - 1).to_bytes(4, "little")[:extra] + literal
            continue
        offset = int(random.integers(min(len(content), random.choice([3, 70, 2047])))) + 1
        if random.random() < pair_share:
            offset = min(offset + 7, len(content), 2047)
        if kind == 1:
            length = (length - 4) % 8 + 4
            stream += bytes([offset >> 8 << 5 | length - 4 << 2 | 1, offset & 255])
        else:
            stream += bytes([length - 1 << 2 | kind]) + offset.to_bytes(2 * kind - 2, "little")
        for _ in range(length):
            content.append(content[-offset])
    return varint(len(content)) + stream, bytes(content)


def values_or_refusal(server, body):
    reply = server.put("/tables/page", body)
    if reply.status >= 400:
        reply.problem(400, "invalid_file")
        return None
    values = server.arrow({"from": "page"})["x"].to_pylist()
    server.delete("/tables/page").ok()
    return values


def test_snappy_agrees_with_arrows_also_on_damage(server):
    random = np.random.default_rng(2)
    for turn in range(120):
        stream, content = snappy_stream(random, pair_share=turn % 2 * 0.99)
        at = int(random.integers(2, len(stream)))
        if turn % 3:
            stream = stream[:at] + (random.bytes(1) + stream[at + 1 :] if turn % 3 == 1 else b"")
        try:
            want = np.frombuffer(pa.decompress(stream, len(content), "snappy"), "<i4").tolist()
        except OSError:
            want = None
        assert values_or_refusal(server, file_of_page(len(content) // 4, stream, 1)) == want


@pytest.mark.parametrize("width", range(33))
def test_codes_of_every_width(server, width):
    entries = list(range(7, 7 + min(2**width, 600)))
    codes = np.random.default_rng(width).integers(len(entries), size=203).tolist()
    packed = sum(code << width * place for place, code in enumerate(codes))
    run = varint(2 * 5) + codes[0].to_bytes((width + 7) // 8, "little")
    # The last group lacks its padding.
    page = (
        bytes([width]) + run + varint(2 * 26 + 1) + packed.to_bytes(-(-203 * width // 8), "little")
    )
    want = [entries[code] for code in codes[:1] * 5 + codes]
    assert values_or_refusal(server, file_of_page(208, page, 0, 8, entries)) == want
    assert values_or_refusal(server, file_of_page(220, page, 0, 8, entries)) is None
    assert values_or_refusal(server, file_of_page(208, page, 0, 8, entries[: max(codes)])) is None


def test_a_run_that_lacks_a_whole_group_is_refused(server):
    def read(groups):
        page = b"\1" + varint(2 * groups + 1) + b"\x0f"
        return values_or_refusal(server, file_of_page(8, page, 0, 8, [5, 6]))

    assert read(1) == [6] * 4 + [5] * 4
    assert read(2) is None


def test_deltas_wider_than_their_column_are_refused(server):
    def read(width):
        header = varint(128) + varint(4) + varint(2) + varint(2 * 7)
        block = varint(2 * 3) + bytes([width, 0, 0, 0]) + bytes(4 * width)
        return values_or_refusal(server, file_of_page(2, header + block, 0, 5))

    assert read(32) == [7, 10]
    assert read(33) is None


def test_intervals_from_duckdb(start_server, tmp_path):
    duckdb.sql(
        "select x, {'b': 'b'::blob, 'l': [x]} s, map {1: x} m from (values (null), "
        "(interval '14 months 3 days 4.005 seconds'), (interval 1000 hours)) rows(x)"
    ).write_parquet(str(tmp_path / "spans.parquet"))
    server = start_server("--data", tmp_path)
    want = [None, "1 year 2 months 3 days 00:00:04.005", "1000:00:00"]
    got = server.rows({"sql": "select x, s.l[1], m[1] from spans"})
    assert got == [[each] * 3 for each in want]
    server.put("/tables/kept", (tmp_path / "spans.parquet").read_bytes()).ok()
    assert server.rows({"sql": "select x from kept"}) == [[each] for each in want]


def test_uuids_from_duckdb(start_server, tmp_path):
    rows = duckdb.sql(
        "select id, [id, null] l from (select if(i % 7 = 3, null, md5((i % 900)::text)::uuid) id "
        "from range(3000) t(i))"
    )
    (tmp_path / "data").mkdir()
    file = tmp_path / "data/ids.parquet"
    rows.write_parquet(str(file))
    want = [list(row) for row in rows.select("id::text, l::text[]").fetchall()]
    shutil.copytree(ROOT / "tests/store/version-2", tmp_path / "store")
    flags = ("--data", tmp_path / "data", "--store", tmp_path / "store")
    server = start_server(*flags)
    server.put("/tables/sent", file.read_bytes()).ok()
    server.post("/sql", b"delete from sent where rowid = 0").ok()
    server.post("/tables/sent", file.read_bytes()).ok()
    # A table of an earlier version may hold the column as bytes, so its files keep them.
    server.post("/sql", b"alter table trips add uid blob").ok()
    duckdb.sql("select md5('')::uuid uid").write_parquet(str(tmp_path / "more.parquet"))
    server.post("/tables/trips", (tmp_path / "more.parquet").read_bytes()).ok()
    server.stop()
    server = start_server(*flags)
    assert server.rows({"from": "ids"}) == want
    assert server.rows({"from": "sent"}) == want[1:] + want
    assert server.rows({"sql": "select max(octet_length(uid)) from trips"}) == [[16]]


def test_the_first_rows_of_a_stored_table_have_its_types(start_server):
    server, rows = start_server(), pa.array(np.arange(300_000, dtype=np.int32))
    first = {"x": rows, "day": rows.cast("date32"), "t": rows.cast("int64").cast("timestamp[ms]")}
    server.put("/tables/big", parquet(first, row_group_size=10_000)).ok()
    finer = pa.array([0], pa.timestamp("us"))
    server.post("/tables/big", parquet({"x": [1.0], "day": finer, "t": finer})).ok()
    assert server.rows({"sql": "from big limit 1 offset 2"}) == [
        [2, "1970-01-03", "1970-01-01T00:00:00.002"]
    ]
    assert server.rows({"sql": "select x // 2, day + 1 from big where x = 5"}) == [
        [2, "1970-01-07"]
    ]


@pytest.mark.parametrize("group_rows", [7_000, 300_000])
def test_a_limit_or_a_narrow_filter_reads_only_its_rows(start_server, tmp_path, group_rows):
    rows = np.arange(300_000)
    body = parquet({"x": rows, "s": rows.astype(str)}, row_group_size=group_rows)
    (tmp_path / "big.parquet").write_bytes(body)
    server = start_server("--data", tmp_path)

    def ask(rest):
        got = server.rows({"sql": f"select x, s from big {rest}"})
        assert all(str(x) == s for x, s in got)
        return [x for x, _ in got]

    def is_loaded():
        return any(each.get("size_bytes") for each in server.get("/tables/big").json["columns"])

    assert ask("limit 0") == []
    assert ask("limit 3") == [0, 1, 2]
    assert ask("limit 4 offset 4094") == list(range(4094, 4098))
    assert ask("limit 9000 offset 20000") == list(range(20000, 29000))
    assert not is_loaded()
    assert ask("where x between 6999 and 7001") == [6999, 7000, 7001]
    assert ask("where s = '299999' or x < 0") == [299_999]
    assert is_loaded() == (group_rows == len(rows))
    # Someone who goes on asking is better served by whole columns.
    for x in range(50_000, 300_000, 50_000):
        assert ask(f"where x = {x}") == [x]
    assert is_loaded()
    assert ask("limit 2 offset 299999") == [299_999]


def test_a_filter_under_a_limit_is_tried_on_the_first_rows(start_server, tmp_path):
    rows = np.arange(300_000)
    (tmp_path / "big.parquet").write_bytes(parquet({"x": rows}, row_group_size=4000))
    server = start_server("--data", tmp_path)

    def ask(rest):
        got = [x for (x,) in server.rows({"sql": f"select x from big where {rest}"})]
        return got, "size_bytes" in server.get("/tables/big").json["columns"][0]

    # What this leaves loaded has a gap, which the next must not leap.
    assert ask("x = 1 or x = 28000") == ([1, 28000], False)
    assert ask("x % 4000 = 0 limit 2") == ([0, 4000], False)
    assert ask("x % 7 = 1 limit 3 offset 1") == ([8, 15, 22], False)
    assert ask("x >= 250000 and x % 3000 = 0 limit 3") == ([252000, 255000, 258000], False)
    assert ask("x > 299997 limit 5") == ([299998, 299999], False)
    assert ask("x % 100000 = 5 limit 3") == ([5, 100005, 200005], True)
