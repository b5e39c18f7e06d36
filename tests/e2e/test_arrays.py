"""Inline arrays: what every encoding decodes to, and what is refused."""

import random
from collections import Counter
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from array_trees import INTEGERS, Maker, bits_of, decode, pack, text, wrap
from harness import sequence

LENGTHS = [0, 1, 2, 31, 300, 1023, 1024, 1025, 2100]


def plan_of(*arrays, steps=()):
    return {"from": {"columns": {f"x{i}": a for i, a in enumerate(arrays)}}, "steps": list(steps)}


def assert_columns(table, expected):
    for number, wanted in enumerate(expected):
        got = table.column(number).to_pylist()
        assert len(got) == len(wanted)
        # repr tells -0.0 from 0.0, and takes NaN as equal to itself.
        wrong = [
            (i, g, w)
            for i, (g, w) in enumerate(zip(got, wanted, strict=True))
            if repr(g) != repr(w)
        ]
        assert not wrong[:3], f"column {number}"


def check_random_trees(server, seed, nesting, depth):
    maker = Maker(seed)
    length = maker.random.choice(LENGTHS[:5] if nesting else LENGTHS)
    kinds = [maker.kind(nesting) for _ in range(2)]
    trees = [maker.tree(kind, maker.values(kind, length), depth) for kind in kinds]
    expected = [decode(tree)[1] for tree in trees]
    assert_columns(server.arrow(plan_of(*trees)), expected)
    start, count = maker.random.randint(0, length), maker.random.randint(0, length)
    sliced = server.arrow(plan_of(*trees, steps=[{"limit": count, "offset": start}]))
    assert_columns(sliced, [values[start : start + count] for values in expected])


@pytest.mark.seeds(40)
def test_random_flat_trees(server, seed):
    check_random_trees(server, seed, nesting=0, depth=1 + seed % 3)


@pytest.mark.seeds(20)
def test_random_nested_trees(server, seed):
    check_random_trees(server, seed, nesting=2, depth=1 + seed % 3)


@pytest.mark.seeds(16)
def test_filters_and_groups_over_random_trees(server, seed):
    maker, kind = Maker(seed), INTEGERS[seed % len(INTEGERS)]
    tree = maker.tree(kind, maker.values(kind, 1100), 1 + seed % 3)
    values = decode(tree)[1]
    groups = server.rows(plan_of(tree, steps=[{"aggregate": ["count(*) as n"], "by": ["x0"]}]))
    assert dict(map(tuple, groups)) == Counter(values)
    present = [value for value in values if value is not None]
    bound = maker.random.choice(present or [0])
    kept = [value for value in present if value >= bound]
    steps = [{"filter": f"x0 >= {bound}"}, {"aggregate": ["sum(x0) as s", "max(x0) as m"]}]
    assert server.rows(plan_of(tree, steps=steps)) == [
        [sum(kept), max(kept)] if kept else [None] * 2
    ]


@pytest.mark.parametrize("kind", INTEGERS)
def test_every_bit_width(server, kind):
    bits, generator = bits_of(kind), random.Random(kind)
    trees, expected = [], []
    for width in range(bits + 1):
        offset = generator.choice([0, 1, 1023])
        packed = [generator.getrandbits(width) for _ in range(offset + 1100)]
        fields = {"bit_width": width, "offset": offset, "data": text(pack(packed, bits, width))}
        trees.append({"encoding": "bitpacked", "type": kind, "length": 1100} | fields)
        expected.append([wrap(value, kind) for value in packed[offset:]])
    assert_columns(server.arrow(plan_of(*trees)), expected)


@pytest.mark.parametrize("kind", INTEGERS)
def test_the_encoder_at_every_width_and_both_ends(server, kind):
    bits, generator = bits_of(kind), random.Random(kind)
    least = wrap(1 << bits - 1, kind) if kind.startswith("int") else 0
    expected = [
        [base + generator.getrandbits(width) for _ in range(1100)]
        for width in range(bits + 1)
        for base in [least if width % 2 else least + (1 << bits) - (1 << width)]
    ]
    arrays = [{"type": kind, "values": [str(value) for value in values]} for values in expected]
    assert_columns(server.arrow(plan_of(*arrays)), expected)


@pytest.mark.large
def test_a_file_is_encoded_in_one_shape_and_read_back(start_server, tmp_path):
    rows, generator = 2**21 + 5, np.random.default_rng(1)
    row, noise = np.arange(rows), generator.integers(0, 1000, rows)
    columns = {
        "frames(bitpacked 12, plain)": row * 3 + noise % 3,
        "scaled(bitpacked 10)": np.where(row < 2**20, noise % 300, noise) * 100,
        "bitpacked 3-20": np.where(row < 2**20, noise % 7, generator.integers(0, 2**20, rows)),
        "nullable(bitpacked 10, bitpacked 1)": pa.array(noise, mask=row == rows - 1),
        "patched(bitpacked 10, plain)": np.where(row % 500 == 7, 2**50 + row, noise),
        "patched(alp(bitpacked 10), plain)": np.where(row == 3, np.inf, noise / 100),
        "dict(bitpacked 10, plain)": np.sqrt(noise + row // 2**20),
        "runend(plain)": np.sqrt(row // 5000),
        "dict(bitpacked 2, strings)": pa.array(["z", "", "é", "a"]).take(
            noise % (3 + (row > 2**20))
        ),
    }
    table = pa.table(columns)
    pq.write_table(table, tmp_path / "t.parquet")
    server = start_server("--data", tmp_path)
    assert server.arrow({"from": "t"}).equals(table)
    described = server.get("/tables/t").ok().json["columns"]
    assert [column["encoding"] for column in described] == list(columns)
    steps = [{"limit": 3000, "offset": 2**20 - 1001}]
    assert server.arrow({"from": "t", "steps": steps}).equals(table.slice(2**20 - 1001, 3000))
    # Alone, a column is light enough for the kernels that take a block at a time.
    for name in ["patched(bitpacked 10, plain)", "dict(bitpacked 10, plain)"]:
        found = server.arrow({"sql": f'select count(*), sum("{name}") from t where "{name}" > 9'})
        kept = columns[name][columns[name] > 9]
        assert found[0][0].as_py() == len(kept)
        assert float(found[1][0].as_py()) == pytest.approx(kept.sum(dtype=float), rel=1e-12)


def constant(kind, length, value):
    return {"encoding": "constant", "type": kind, "length": length, "value": value}


def packed_bytes(values, width, **fields):
    node = {"encoding": "bitpacked", "type": "uint8", "length": len(values), "bit_width": width}
    return node | {"data": text(pack(values, 8, width))} | fields


def typed(kind, *values):
    return {"type": kind, "values": list(values)}


@pytest.mark.parametrize(
    ("array", "kind", "values"),
    [
        ([1, None, 2.5], "float64", [1, None, Decimal("2.5")]),
        (["a\0b", ""], "string", ["a\0b", ""]),
        ([None, None], "null", [None, None]),
        ([{}, None], "struct<>", [{}, None]),
        ([[], None, [None, True]], "list<bool>", [[], None, [None, True]]),
        (
            [{"a": 1}, None, {"b": ["x"]}],
            "struct<a: int64, b: list<string>>",
            [{"a": 1, "b": None}, None, {"a": None, "b": ["x"]}],
        ),
        (typed("uint64", str(2**64 - 1), 0), "uint64", [2**64 - 1, 0]),
        (
            typed("decimal(38,2)", "-" + "9" * 36 + ".99", 0.07, 3),
            "decimal(38,2)",
            [Decimal("-" + "9" * 36 + ".99"), Decimal("0.07"), 3],
        ),
        (typed("binary", "AP8=", ""), "binary", ["AP8=", ""]),
        (typed("time", "23:59:58"), "time", ["23:59:58"]),
        (typed("timestamp", "2024-02-29 01:00:00+02:00"), "timestamp", ["2024-02-28T23:00:00"]),
        (typed("date[]", ["2024-02-29", None]), "list<date>", [["2024-02-29", None]]),
        (
            sequence(2, 150, -200, "int16") | {"as": "decimal(4,2)"},
            "decimal(4,2)",
            [Decimal("1.50"), Decimal("-0.50")],
        ),
        (sequence(2, "2024-02-28", 2, "date"), "date", ["2024-02-28", "2024-03-01"]),
        (sequence(2, 0.5, 0.25, "float32"), "float32", [Decimal("0.5"), Decimal("0.75")]),
        (sequence(2, str(2**64 - 1), -2, "uint64"), "uint64", [2**64 - 1, 2**64 - 3]),
        (constant("list<int8>", 2, [1, 2]), "list<int8>", [[1, 2], [1, 2]]),
        (constant("string", 1, None), "string", [None]),
        (packed_bytes([1, 0, 1], 1, type="bool"), "bool", [True, False, True]),
        (packed_bytes([1, 0], 1, patches={"indices": [1], "values": [200]}), "uint8", [1, 200]),
        (
            {"encoding": "chunked", "chunks": [[None], [1], [2.5]]},
            "float64",
            [None, 1, Decimal("2.5")],
        ),
        ({"encoding": "dict", "codes": [None], "values": typed("date")}, "date", [None]),
        (
            {
                "encoding": "dict",
                "codes": packed_bytes([9, 0], 4, validity=[False, True]),
                "values": ["a"],
            },
            "string",
            [None, "a"],
        ),
    ],
)
def test_types_and_values(server, array, kind, values):
    body = server.plan(plan_of(array)).ok().json
    assert body["columns"][0]["type"] == kind
    assert body["rows"] == [[value] for value in values]


def test_a_trillion_rows_cost_nothing(server):
    rows = 2**40
    arrays = [
        sequence(rows),
        constant("string", rows, "s"),
        {"encoding": "runend", "ends": [5, rows - 1, rows], "values": [1.5, 2.5, None]},
        {
            "encoding": "dict",
            "codes": {
                "encoding": "slice",
                "child": {"encoding": "runend", "ends": [1, rows], "values": [7, 1]},
                "start": 1,
                "stop": rows,
            },
            "values": [3, 4],
        },
        {"encoding": "list", "offsets": sequence(rows), "elements": sequence(rows, 10)},
    ]
    last = [[rows - 2, rows - 1], ["s", "s"], [Decimal("2.5"), None], [4], [[rows + 8]]]
    for array, values in zip(arrays, last, strict=True):
        assert server.rows(plan_of(array, steps=[{"offset": rows - 2}])) == [[v] for v in values]


def nested_slices(depth):
    array = [1]
    for _ in range(depth):
        array = {"encoding": "slice", "child": array, "start": 0, "stop": 1}
    return array


def patched(indices, values):
    return packed_bytes([1, 0, 1], 1, patches={"indices": indices, "values": values})


@pytest.mark.parametrize(
    ("array", "pointer", "mention"),
    [
        (5, "", "Expected an array"),
        ([1, "a"], "/1", "another kind"),
        ([{"a/b": [1]}, {"a/b": [True]}], "/1/a~1b/0", "another kind"),
        (typed("int8", 1, 128), "/values/1", "int8"),
        (typed("int8", 1.5), "/values/0", "int8"),
        (typed("uint64", str(2**64)), "/values/0", "uint64"),
        (typed("decimal(3,1)", "0.25"), "/values/0", "exactly"),
        (typed("decimal(3,1)", 100), "/values/0", "decimal(3,1)"),
        (typed("float32", 1e300), "/values/0", "float32"),
        (typed("date", "2023-02-29"), "/values/0", "date"),
        (typed("date", "2023-02-28 10:00"), "/values/0", "date"),
        (typed("binary", "a b"), "/values/0", "base64"),
        (typed("struct<size: int8>", {"sise": 1}), "/values/0/sise", '"size"'),
        (typed("int7"), "/type", "int7"),
        ({"encoding": "sequense"}, "/encoding", '"sequence"'),
        (sequence(1) | {"valdity": [True]}, "/valdity", '"validity"'),
        ({"encoding": "for", "child": [1]}, "", "reference"),
        ({"encoding": "plain", "type": "int32", "data": "AAA="}, "/data", "2 bytes"),
        ({"encoding": "plain", "type": "bool", "data": "AQI="}, "/data", "Row 1"),
        ({"encoding": "plain", "type": "string", "data": ""}, "/type", "fixed width"),
        (sequence(-1), "/length", "-1"),
        (sequence(129, kind="int8"), "", "range of int8"),
        (sequence(2**40, step=2**62), "", "range of int64"),
        (packed_bytes([1], 1, bit_width=9), "/bit_width", "0 to 8"),
        (packed_bytes([1], 1, offset=1024), "/offset", "1023"),
        (packed_bytes([1, 1], 1, offset=1023), "/data", "needs 256"),
        (patched([1, 1], [1, 2]), "/patches/indices", "rise"),
        (patched([3], [1]), "/patches/indices", "only 2"),
        (patched([-1], [1]), "/patches/indices", "below 0"),
        (patched([None], [1]), "/patches/indices", "null"),
        (patched([1], [1, 2]), "/patches/values", "2 values"),
        (patched([1], typed("int64", 256)), "/patches/values", "uint8"),
        ({"encoding": "for", "child": typed("float64"), "reference": 1}, "/child", "integers"),
        ({"encoding": "zigzag", "child": typed("int8", 1)}, "/child", "unsigned"),
        ({"encoding": "alp", "child": typed("int32", 1), "e": 11, "f": 0}, "/e", "0 to 10"),
        ({"encoding": "dict", "codes": [0, -1], "values": [1]}, "/codes", "Row 1"),
        ({"encoding": "dict", "codes": [0], "values": []}, "/codes", "Row 0"),
        (
            {"encoding": "dict", "codes": sequence(2**40), "values": sequence(2**40 - 1)},
            "/codes",
            "outside",
        ),
        ({"encoding": "runend", "ends": [3, 2], "values": [1, 2]}, "/ends", "row 1"),
        ({"encoding": "runend", "ends": [1, 2], "values": [1]}, "", "2 ends"),
        ({"encoding": "slice", "child": [1, 2], "start": 1, "stop": 3}, "/stop", "1 to 2"),
        ({"encoding": "chunked", "chunks": [typed("int8"), typed("date")]}, "/chunks/1", "date"),
        ({"encoding": "list", "offsets": [0, 2, 1], "elements": [1, 2]}, "/offsets", "fall"),
        ({"encoding": "list", "offsets": [0, 3], "elements": [1, 2]}, "/offsets", "only 2"),
        ({"encoding": "list", "offsets": [], "elements": []}, "/offsets", "[0]"),
        ({"encoding": "struct", "fields": {"a": [1], "b": []}}, "/fields/b", "0 rows"),
        (sequence(2) | {"validity": [True]}, "/validity", "1 rows"),
        (sequence(2) | {"validity": [True, None]}, "/validity", "null"),
        (sequence(2, 999) | {"as": "decimal(3,1)"}, "/as", "Row 1"),
        (sequence(2, 2**31 - 1) | {"as": "date"}, "/as", "Row 1"),
        (sequence(2) | {"as": "string"}, "/as", "string"),
    ],
)
def test_a_wrong_array_is_named(server, array, pointer, mention):
    problem = server.plan(plan_of(array)).problem(400, "invalid_array")
    assert problem["pointer"] == "/from/columns/x0" + pointer
    assert mention in problem["detail"]


@pytest.mark.parametrize(
    "array",
    [
        sequence(2**40 + 1),
        {"encoding": "chunked", "chunks": [sequence(2**40), [1]]},
        {"encoding": "runend", "ends": [2**40 + 1], "values": [1]},
        {"encoding": "list", "offsets": [0, 2**31], "elements": sequence(2**31)},
        nested_slices(65),
        typed("list<" * 64 + "int8" + ">" * 64),
    ],
)
def test_limits(server, array):
    server.plan(plan_of(array)).problem(413, "limit_exceeded")


def test_the_deepest_tree(server):
    assert server.rows(plan_of(nested_slices(64))) == [[1]]


def test_lists_that_must_be_decoded_obey_the_budget(server):
    server.plan(plan_of(constant("list<int8>", 2**40, [1]))).problem(507, "out_of_memory")


def test_a_long_check_stops_at_the_timeout(server):
    codes = {"encoding": "zigzag", "child": sequence(2**39, step=2, kind="uint64")}
    array = {"encoding": "dict", "codes": codes, "values": sequence(2**39)}
    server.plan(plan_of(array), timeout_ms=100).problem(504, "timeout")
