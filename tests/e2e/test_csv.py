"""CSV as people save it."""

import contextlib
import csv
import datetime as dt
import http.client
import io
import json
import lzma
import random
import time
from decimal import Decimal

import pytest
from table_files import CSV, count_and_sum, read, types


@pytest.fixture
def load(server):
    def put(body, query="", headers=CSV):
        return server.put(f"/tables/csv{query}", body, headers)

    yield put
    server.delete("/tables/csv")


SPELLINGS = {
    "plain": "name,price,day\nAnn,1234.5,2024-02-29\nBo,-0.25,2024-03-13\n",
    "no last line end": "name,price,day\r\nAnn,1234.5,2024-02-29\r\nBo,-0.25,2024-03-13",
    "old Mac": "name,price,day\rAnn,1234.5,2024-02-29\rBo,-0.25,2024-03-13\r",
    "byte order mark": '\ufeff"name",price,day\nAnn,1234.5,2024-02-29\nBo,-0.25,2024-03-13\n',
    "sep": "\ufeffsep=|\r\nname|price|day\r\nAnn|1234.5|2024-02-29\r\nBo|-0.25|2024-03-13\r\n",
    "tabs": "name\tprice\tday\nAnn\t1,234.50\t2/29/2024\nBo\t-.25\t3/13/2024\n",
    "German": "name;price;day\nAnn;1.234,5;29.02.2024\nBo;-0,25;13.03.24\n",
    "French": "name;price;day\nAnn;1\u202f234,50;29/02/2024\nBo;\u22120,25;13/03/2024\n",
    "Swiss": "name;price;day\nAnn;1'234.50;29-Feb-24\nBo;-2.5E-1;13 March 2024\n",
    "quoted": '"name","price","day"\n'
    '"Ann","1,234.5","Feb 29, 2024"\n"Bo","-0.25","March 13th 2024"\n',
    "quoted commas": 'name,price,day\nAnn,"1234,5",2024/02/29\nBo,"-0,25",2024/3/13\n',
    "spaces": ' name , price, day \nAnn, 1234.5 , 2024-02-29\nBo, -0.25, "2024-03-13" \n',
    "titles": "Sales\nAs of May, 2024\n\n"
    "name,price,day\nAnn,1234.5,2024-02-29\nBo,-0.25,2024-03-13\n",
    "padded titles": "Sales;;\n;;\n"
    "name;price;day\nAnn;1234,5;2024-02-29\n;;\nBo;-0,25;2024-03-13\n;;\n",
    "empty rows": "\n\nname,price,day\n\nAnn,1234.5,2024-02-29\n  \nBo,-0.25,2024-03-13\n\n\n",
    "trailing": "name,price,day,,\nAnn,1234.5,2024-02-29,,\nBo,-0.25,2024-03-13\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_one_table_in_many_spellings(server, load, spelling):
    described = load(SPELLINGS[spelling]).ok().json
    assert types(described) == {"name": "string", "price": "float64", "day": "date"}
    assert read(server, "csv") == [["Ann", 1234.5, "2024-02-29"], ["Bo", -0.25, "2024-03-13"]]


def test_the_reply_says_what_was_detected(server):
    described = server.put("/tables/sales.csv", "Title\n\na;b\n1,5;13/01/2024\n").ok().json
    server.delete("/tables/sales").ok()
    assert described["detected"] == {
        "delimiter": ";",
        "header": True,
        "skipped_lines": 2,
        "decimal": ",",
        "date_format": "DD/MM/YYYY",
        "charset": "utf-8",
    }


def test_the_reply_warns_of_a_name_that_differs_only_in_case(server, load):
    load("a\n1\n").ok()
    [warning] = server.put("/tables/CSV.csv", "a\n2\n").ok().json["detected"]["warnings"]
    server.delete("/tables/CSV").ok()
    assert '"csv"' in warning and read(server, "csv") == [[1]]


def test_the_reply_warns_of_stray_values_and_of_a_total(load):
    body = f"city,n,day\nA,1,2024-01-01\nB,#DIV/0!,{'é' * 40}\nC,3,2024-01-03\nTotal,4,\n\n"
    number, day, total = load(body).ok().json["detected"]["warnings"]
    assert '"n"' in number and '"#DIV/0!"' in number
    assert '"day"' in day and '"ééé' in day
    assert "total" in total
    assert len(load(body, "?types=n:string,day:string").ok().json["detected"]["warnings"]) == 1
    assert "warnings" not in load("a,b\n1,x\nx,y\ny,z\n").ok().json["detected"]


@pytest.mark.parametrize("plain_rows", [0, 100_000])
@pytest.mark.parametrize("value", ['say "hi"', '"a", b', 'x"', 'C:\\"two\nlines"\\'])
def test_quotes_escaped_with_a_backslash(server, load, value, plain_rows):
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    body = "n,text\n" + "1,a\\b\n" * plain_rows + f'2,"{escaped}"\n' * 30_000
    assert load(body).ok().json["detected"]["escape"] == "\\"
    plan = {"from": "csv", "steps": [{"aggregate": ["count(*) as c"], "by": ["n", "text"]}]}
    want = [[1, "a\\b", plain_rows]] * bool(plain_rows) + [[2, value, 30_000]]
    assert sorted(server.rows(plan)) == want


def test_a_backslash_is_usually_itself(server, load):
    assert (
        "escape" not in load('n,path\n1,"C:\\"\n2,"\\\\host\\"\n3,"5" disk\n').ok().json["detected"]
    )
    assert read(server, "csv") == [[1, "C:\\"], [2, "\\\\host\\"], [3, '"5" disk']]


def test_common_slips_are_named(server, load):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert "-T" in load("a,b1,2", ".csv", form).ok().json["detected"]["warnings"][0]
    assert "warnings" not in load("a,b\n1,2", ".csv", form).ok().json["detected"]
    for body, word in [
        (lzma.compress(b"a\n1\n"), "xz"),
        (b"PK\3\4\x14\0", "workbook"),
        (b'--x\r\nContent-Disposition: form-data; name="f"\r\n\r\na\r\n--x--\r\n', "multipart"),
    ]:
        for headers in (CSV, {}):
            assert word in load(body, "", headers).problem(400, "invalid_file")["detail"]
    missing = server.delete("/tables/csv.csv").problem(404, "unknown_table")
    assert 'mean "csv"' in missing["detail"]


def test_a_timeout_stops_the_conversion_of_a_file(start_server, tmp_path):
    (tmp_path / "t.csv").write_text("day\n" + "13 March 2024\n" * 500_000)
    server = start_server("--data", tmp_path)
    plan = {"from": "t", "steps": [{"aggregate": ["count(*) as n"]}]}
    server.plan(plan, timeout_ms=1).problem(504, "timeout")
    assert not list((server.store / "scratch").iterdir())
    assert server.rows(plan, timeout_ms=60_000) == [[500_000]]

    # Likewise when the plan is cached, and its file has changed.
    converted = set((server.store / "scratch").iterdir())
    (tmp_path / "t.csv").write_text("day\n" + "14 March 2024\n" * 600_000)
    server.plan(plan, timeout_ms=1).problem(504, "timeout")
    assert set((server.store / "scratch").iterdir()) <= converted
    assert server.rows(plan) == [[600_000]]


def test_an_option_for_csv_says_that_the_body_is_csv(server, load):
    load("a;b\n1;2\n", "?delimiter=semicolon", {}).ok()
    assert read(server, "csv") == [[1, 2]]


LONG = "123456789012345678.901"
COLUMNS = [
    (["1", "", "NA", "-9223372036854775808"], "int64", [1, None, None, -(2**63)]),
    (["00501", "10001"], "string", None),
    (["1", "9223372036854775808"], "string", None),
    (["+4915112345678", "+12025550123"], "string", None),
    ([LONG, "1"], "decimal(21,3)", [Decimal(LONG), 1]),
    (
        ["0.30000000000000004", "nan", "-inf"],
        "float64",
        [Decimal("0.30000000000000004"), "NaN", "-Infinity"],
    ),
    (["987654321098765.43", "1"], "decimal(17,2)", [Decimal("987654321098765.43"), 1]),
    (["9007199254740993", "1e5"], "string", None),
    (["1,234", "12,34,567"], "int64", [1234, 1234567]),
    (["1.234", "5"], "float64", [Decimal("1.234"), 5]),
    (["(1.50)", "2,000.25-", "3"], "float64", [-1.5, -2000.25, 3]),
    (["(1)", "(2)"], "string", None),
    (["1.2.10", "1.2.11"], "string", None),
    (["12E4567", "3"], "string", None),
    (["TRUE", "false", ""], "bool", [True, False, None]),
    (["NA", "DE", " padded "], "string", None),
    (["", ""], "string", [None, None]),
    (["2024-02-28", "2024-02-31"], "string", None),
    (["28/02/2023", "29/02/2023"], "string", None),
    (["01/01/2024", "02/02/2024"], "date", ["2024-01-01", "2024-02-02"]),
    (["01.02.2024"], "date", ["2024-02-01"]),
    (
        ["9:05", "12:00:01 AM", "1:30 pm"],
        "time",
        [dt.time(9, 5), dt.time(0, 0, 1), dt.time(13, 30)],
    ),
    (
        ["1/13/2024 3:04 PM", "2/1/2024"],
        "timestamp",
        [dt.datetime(2024, 1, 13, 15, 4), dt.datetime(2024, 2, 1)],
    ),
    (
        ["2024-01-01T00:30:00.5+01:00", "2024-01-01 00:00:00Z"],
        "timestamp",
        [
            dt.datetime(2023, 12, 31, 23, 30, 0, 500000, dt.UTC),
            dt.datetime(2024, 1, 1, tzinfo=dt.UTC),
        ],
    ),
    (
        ["2024-01-01 00:00:01", "1969-12-31T23:59:59.000001", "2024-02-29 12:30:45.25"],
        "timestamp",
        [
            dt.datetime(2024, 1, 1, 0, 0, 1),
            dt.datetime(1969, 12, 31, 23, 59, 59, 1),
            dt.datetime(2024, 2, 29, 12, 30, 45, 250000),
        ],
    ),
    (
        ["2024-01-01 05:00:00", "2024-01-01 06:00:00+00:00", "2024-01-01 07:00:00+00:30"],
        "timestamp",
        [dt.datetime(2024, 1, 1, *time, tzinfo=dt.UTC) for time in ([5], [6], [6, 30])],
    ),
    *(
        (["2024-01-01 00:00:00", wrong], "string", None)
        for wrong in ("2024-01-01 25:00:00", "2024-01-01 00:60:00", "2023-02-29 00:00:00")
    ),
    (['say "hi"', "two\r\nlines, one value", '5" disk'], "string", None),
]


def write(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(("values", "kind", "want"), COLUMNS, ids=lambda value: str(value)[:24])
def test_column_types(server, load, values, kind, want):
    described = load(write([("n", "v"), *enumerate(values)])).ok().json
    assert types(described)["v"].startswith(kind)
    if kind.startswith("time"):
        assert server.arrow({"from": "csv"})["v"].to_pylist() == want
    else:
        assert [row[1] for row in read(server, "csv")] == (want or values)


SHAPES = [
    ("1,a\n2,b\n", "", ["column0", "column1"], [[1, "a"], [2, "b"]]),
    ("1,a\n2,b\n", "?header=true", ["1", "a"], [[2, "b"]]),
    ("x,y\nz,w\n", "?header=false", ["column0", "column1"], [["x", "y"], ["z", "w"]]),
    ("land,2019,2020\nDE,1,2\n", "", ["land", "2019", "2020"], [["DE", 1, 2]]),
    (",a,a\n0,1,2\n", "", ["column0", "a", "a_1"], [[0, 1, 2]]),
    ("Sales, 2024\n\na,b\nx,1\n", "", ["a", "b"], [["x", 1]]),
    ("a,b\nx,1\n\ny,?\nz,3\n", "", ["a", "b"], [["x", "1"], ["y", "?"], ["z", "3"]]),
    ("a,b,\n1,2,\u00a0\n", "", ["a", "b"], [[1, 2]]),
    ("a,b\n", "", ["a", "b"], []),
    ('v\n1,5\n""\n2,25\n', "", ["v"], [[1.5], [None], [2.25]]),
    ("name\nDoe, J\nRoe\nPoe\n", "", ["name"], [["Doe, J"], ["Roe"], ["Poe"]]),
    ("a,tags\n1,x;y;z\n2,u;v;w\n", "", ["a", "tags"], [[1, "x;y;z"], [2, "u;v;w"]]),
    ('a,b\n1,""\n2,\n', "", ["a", "b"], [[1, ""], [2, None]]),
    ('a\tb\n"Big" Al\t1\n', "", ["a", "b"], [['"Big" Al', 1]]),
    ("a:b\n1:2\n", "?delimiter=:", ["a", "b"], [[1, 2]]),
    ("a;b\n1.234;x\n", "?decimal=,", ["a", "b"], [[1234, "x"]]),
    ("a;b\n1.234;0,5\n", "", ["a", "b"], [[1234, 0.5]]),
    ("d\n01/02/2024\n", "?date_format=%25d/%25m/%25Y", ["d"], [["2024-02-01"]]),
    ("d\n01/02/2024\n", "?date_format=MM/DD/YYYY", ["d"], [["2024-01-02"]]),
    ("d,n\n20240229,7\n", "?date_format=YYYYMMDD", ["d", "n"], [["2024-02-29", 7]]),
    ("d,e\n01/02/2024,13/02/2024\n", "", ["d", "e"], [["2024-02-01", "2024-02-13"]]),
    ("a,b\n1,007\n", "?types=a:string,b:decimal(5,2)", ["a", "b"], [["1", 7]]),
    ("a,b\n1,007\n", "?types=%7B%22B%22:%22int8%22%7D", ["a", "b"], [[1, 7]]),
]


@pytest.mark.parametrize(("body", "query", "columns", "rows"), SHAPES)
def test_shapes_and_options(server, load, body, query, columns, rows):
    assert list(types(load(body, query).ok().json)) == columns
    assert read(server, "csv") == rows


# A body, its parameters, its rows, and a word of each warning.
GUESSES = [
    (
        "h,ip\na,192.168.100.200\nb,10.100.100.110\n",
        "",
        [["a", "192.168.100.200"], ["b", "10.100.100.110"]],
        [],
    ),
    ("ip;x\n192.168.100.200;1.5\n", "", [["192.168.100.200", 1.5]], []),
    ("tel\n612 345 678\n699 111 222\n", "", [["612 345 678"], ["699 111 222"]], ["codes"]),
    ("n;m\n612 345 678;x\n12;y\n", "", [[612345678, "x"], [12, "y"]], []),
    ('n,v\n1,"1,2"\n2,"3,5"\n', "", [[1, 1.2], [2, 3.5]], ['"v"']),
    ('n,v\n1,"100,200"\n', "", [[1, 100200]], ['"v"']),
    ("v\n12E3\n15E2\n", "", [[12000], [1500]], ["codes"]),
    ('v\n$9.50\n"-$1,200.00"\n($5)\n $ -  \n$-2\n', "", [[9.5], [-1200], [-5], [0], [-2]], ["$"]),
    ("a;v\nx;9,50\u00a0€\ny;1.200 €\n", "", [["x", 9.5], ["y", 1200]], ["€"]),
    ("v\nCHF 1'200.50\n3\n", "", [[1200.5], [3]], ["CHF"]),
    ("v\nEUR12\nEUR13\n", "", [["EUR12"], ["EUR13"]], []),
    ("v\n$5\n£6\n", "", [["$5"], ["£6"]], ["currencies"]),
    ("v\n5%\n12.5 %\n", "", [["5%"], ["12.5 %"]], ["percent"]),
    ("v\n5%\n12.5 %\n", "?types=v:decimal(4,3)", [[0.05], [0.125]], []),
    ("v\n24/02/15\n23/12/01\n", "", [["2015-02-24"], ["2001-12-23"]], ["year last"]),
    ("v\n24/02/15\n", "?date_format=YY/MM/DD", [["2024-02-15"]], []),
    ("v\n1/13/55\n", "", [["2055-01-13"]], ["1940"]),
    (
        "v\n2022-01-10 08:00 EST\n2022-07-10 08:00 CEST\n",
        "",
        [["2022-01-10T13:00:00Z"], ["2022-07-10T06:00:00Z"]],
        ["zone"],
    ),
    ("v\n2022-01-10 08:00 GMT+0100\n", "", [["2022-01-10T07:00:00Z"]], []),
    ("v\n2022-01-10 08:00 IST\n", "", [["2022-01-10 08:00 IST"]], ["zone"]),
    (
        "v\n2022-01-10 08:00:00Z\n2022-01-10 09:00:00\n",
        "",
        [["2022-01-10T08:00:00Z"], ["2022-01-10T09:00:00Z"]],
        ["zone"],
    ),
    ("p,n\nN1,4\nNA,NA\n", "", [["N1", 4], ["NA", None]], ["?null=NA"]),
    ("p,n\nN1,4\nNA,-999\n", "?null=NA&null=-999", [["N1", 4], [None, None]], []),
    ("p,n\n-,4\nx,NA\n", "?null=-", [[None, "4"], ["x", "NA"]], []),
    ('"p","n"\n"N1",4\nNA,NA\n"NA",5\n', "", [["N1", 4], [None, None], ["NA", 5]], []),
    ("n,s\n1,a\n,\n\n3,b\n", "", [[1, "a"], [3, "b"]], ["empty: 1, from line 3"]),
    ("n,s\n1,a\n,\n\n3,b\n", "?empty_rows=keep", [[1, "a"], [None, None], [3, "b"]], []),
    ("n,s\n1,a\n,\n3,b\n", "?empty_rows=drop", [[1, "a"], [3, "b"]], []),
    ("n\r\n4\r\n\r\n6\r\n", "?empty_rows=keep", [[4], [None], [6]], []),
    ("r,2023\nN,low\nS,high\n", "", [["N", "low"], ["S", "high"]], []),
    ("r,2023\nN,1.5\nS,7\n", "", [["N", 1.5], ["S", 7]], ["header"]),
    ("r,2024-01-01\nN,1\n", "", [["N", 1]], ["header"]),
    ("N,2023\nS,2021\n", "", [["N", 2023], ["S", 2021]], ["header"]),
    ("red,a\nblue,b\nred,c\n", "", [["blue", "b"], ["red", "c"]], ["header"]),
    ("Account\nMay\nRent,-7\nPay,21\n", "", [["Rent", -7], ["Pay", 21]], ["header", "titles"]),
    ("n,s\n1,a\nn,s\n2,b\n", "", [[1, "a"], [2, "b"]], ["repeat"]),
    ("tags\na|b\nc|d\n", "", [["a|b"], ["c|d"]], ["delimiter"]),
    ("Staff\nname;city\nAnn;Oslo\n", "", [["Ann", "Oslo"]], ["delimiter"]),
    ("tags\na;b\nc;d\n", "?delimiter=none", [["a;b"], ["c;d"]], []),
    ("n,s\n1,'a, b'\n2,'it''s'\n", "", [[1, "a, b"], [2, "it's"]], ["?quote"]),
    ("n,s\n1,'tis\n2,dogs'\n3,x\n", "", [[1, "'tis"], [2, "dogs'"], [3, "x"]], []),
    ('n,s\n1,"a\n2,b\n', "?quote=none", [[1, '"a'], [2, "b"]], []),
    ("n,s\n1,~a,b~\n", "?quote=~", [[1, "a,b"]], []),
    ('s,n\n# moved, "twice\nA,1\n#x\n# a, b\nB,2\n#\n', "", [["A", 1], ["B", 2]], ["comments: 4"]),
    ("#At: a, b\n" * 200 + "s,n\nA,1\n", "", [["A", 1]], []),
    ("# by hand\n# x,y\n1,2\n3,4\n", "", [[1, 2], [3, 4]], []),
    ("#,s\n1,a\n2,b\n", "", [[1, "a"], [2, "b"]], []),
    ("c,n\n#ff0000,1\n#00ff00,2\n", "", [["#ff0000", 1], ["#00ff00", 2]], []),
    ("s,n\n# of cats,1\ndogs,2\n", "", [["# of cats", 1], ["dogs", 2]], ["kept"]),
    ("n\n1\n# late\n2\n", "", [[1], [2]], ["comments"]),
    ("s,n\n" + "A,1\n" * 200 + "# late\nA,1\n", "", [["A", 1]] * 201, ["line 202"]),
    ("// a,b\ns,n\n//x,1\nB,2\n", "?comment=//", [["B", 2]], []),
    ("n|s\n1|a\n2|b\n\nUpdated: 2024-05-28\nBy hand\n\n", "", [[1, "a"], [2, "b"]], ["footer: 2"]),
    ("s,n\na,1\nb,2\n(2 rows)\n", "", [["a", 1], ["b", 2]], ["footer"]),
    ("n,s\n1,a\n2,b\nSource: us,\n", "", [[1, "a"], [2, "b"]], ["footer"]),
    ("n,x\n1,5\n2,6\nTotal,11\n", "", [[1, 5], [2, 6]], ["footer"]),
    ("s,n\na,1\nb,2\n\nAs of May 5, at noon\n", "", [["a", 1], ["b", 2]], ["footer"]),
    ('n,s\n1,a\n2,"b\n\nSee: this"\n', "", [[1, "a"], [2, "b\n\nSee: this"]], []),
    ("s,n\na,1\nNew York,\n", "", [["a", 1], ["New York", None]], []),
    (
        "Account:;DE12\n\nFrom:;01.01.2024\nTo:;31.01.2024\nBalance:;9,5\n\nto;n;sum\na;1;-2,5\n",
        "",
        [["a", 1, -2.5]],
        ["above line 7"],
    ),
    ("s,n\n" + "a,1\n" * 20 + "\nlow,high,sum\n1,1,20\n", "?skip_footer=2", [["a", 1]] * 20, []),
    ("\ufeffa,b\n1,2\n\ufeffa,b\n3,4\n", "?header=true", [[1, 2], [3, 4]], ["repeat"]),
    ("0,1,2\n.5,.2,.1\n.7,.2,.3\n", "", [[0.5, 0.2, 0.1], [0.7, 0.2, 0.3]], ["header"]),
    ("x\ty\ng\t1\t2\nh\t3\t4\n", "", [["g", 1, 2], ["h", 3, 4]], ["names of the rows"]),
    ("# of rooms,city\nfew,Oslo\nmany,Lima\n", "", [["few", "Oslo"], ["many", "Lima"]], []),
    ("# by Ann, in May\nrooms,city\nfew,Oslo\n", "", [["few", "Oslo"]], []),
    (
        "s,n,m\na,1\n\nb,2,3\nNew York\n",
        "?short_rows=pad",
        [["a", 1, None], ["b", 2, 3], ["New York", None, None]],
        [],
    ),
    ("x y\n1 200\n4 500\n", "", [[1200], [4500]], ["delimiter=space"]),
    ('n\ts\n1\t"a\n2\tb"\n', "", [[1, "a\n2\tb"]], ["quote=none"]),
    ('n\ts\n1\t"a\nb"\n', "", [[1, "a\nb"]], []),
    ('"\r\n\rx,y\na,b\n1,2\n3,4\r\n\r\n5\n\n', "?skip_lines=3&skip_footer=3", [[1, 2]], []),
]


@pytest.mark.parametrize(("body", "query", "rows", "words"), GUESSES, ids=range(len(GUESSES)))
def test_guesses_are_reported_and_can_be_overruled(server, load, body, query, rows, words):
    warnings = load(body, query).ok().json["detected"].get("warnings", [])
    assert json.loads(server.plan({"from": "csv"}).ok().body)["rows"] == rows
    assert len(warnings) == len(words), warnings
    assert all(word in warning for word, warning in zip(words, warnings, strict=True)), warnings


REFUSALS = [
    ("n,s,x\n1,a,5\n2,b,6\n3,c", "", "invalid_file", ["line 4"]),
    ("s,n\na,1\nb,2\nNew Yo", "", "invalid_file", ["line 4"]),
    ("s,n\na,1\nb,2\n\n(2 rows)\n", "?skip_footer=0", "invalid_file", ["line 5"]),
    ("s,n\na,1\n# note\nb,2\n", "?comment=none", "invalid_file", ["line 3"]),
    ("s,n\na\0,1\n", "", "invalid_file", ["NUL", "line 2"]),
    ("a\n1\n", "?skip_lines=-1", "invalid_request", ["skip_lines"]),
    ("a\n1\n", "?skip_line=1", "invalid_request", ["mean skip_lines"]),
    ("a\n1\n", "?empty_rows=yes", "invalid_request", ["keep or drop"]),
    ("n,day\n1,01/02/2024\n2,03/04/2024\n", "", "invalid_file", ['"day"', "date_format"]),
    ("n;sum\n1;1.234\n", "", "invalid_file", ['"sum"', "decimal"]),
    ("a,b\n1,2\n3\n4,5\n", "", "invalid_file", ["line 3"]),
    ("a,b\r\n1,2\r\n3,4,5\r\n6,7\r\n", "", "invalid_file", ["line 3"]),
    ("a,b\n1,2,3\n4,5,6\n", "", "invalid_file", ["line 2"]),
    ("a\n1,x\n2,y\n", "", "invalid_file", ["header"]),
    ('a,b\n1,2\n3,"cut', "", "invalid_file", ["quote", "line 3"]),
    ('a,b\n1,"stray\n2,x\n3,"y"\n', "", "invalid_file", ["quote", "line 2"]),
    ("a\nné\n".encode("latin-1"), "", "invalid_file", ["UTF-8", "line 2", "charset"]),
    ("a\n1\n".encode("utf-32"), "", "invalid_file", ["UTF-8", "charset"]),
    ("a\n1\n", "?charset=klingon", "invalid_file", ["klingon"]),
    ("\n\n", "", "invalid_file", ["empty"]),
    ("d\n2024-02-31\n", "?types=d:date", "invalid_file", ["2024-02-31", "line 2"]),
    ("a\n1.5\n", "?types=a:int32", "invalid_file", ["1.5"]),
    ("zip\n1\n", "?types=zipp:string", "unknown_column", ['"zip"']),
    ("a\n1\n", "?types=a:thing", "invalid_request", ["types"]),
    ("a\n1\n", "?date_format=soon", "invalid_request", ["date_format"]),
]


@pytest.mark.parametrize(("body", "query", "code", "words"), REFUSALS)
def test_refusals_name_their_cause_and_change_nothing(server, load, body, query, code, words):
    load("old\n1\n").ok()
    detail = load(body, query).problem(400, code)["detail"]
    assert all(word in detail for word in words), detail
    assert read(server, "csv") == [[1]]


@pytest.mark.parametrize("charset", ["windows-1252", "UTF-16", "gb18030"])
def test_charsets(server, load, charset):
    headers = {"Content-Type": f'text/csv; charset="{charset}"'}
    load(("größe\n" + "5 €\n" * 60_000).encode(charset), "", headers).ok()
    plan = {"from": "csv", "steps": [{"aggregate": ["count(*) as n"], "by": ['"größe"']}]}
    assert server.rows(plan) == [["5 €", 60_000]]


@pytest.mark.parametrize("charset", ["utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_tells_of_utf16(server, load, charset):
    load("\ufeffa\tb\r\n1\té\r\n".encode(charset)).ok()
    assert read(server, "csv") == [[1, "é"]]


def test_appends_are_read_in_the_tables_types(server, load):
    load("zip,n,day\n00501,1,2024-01-01\n").ok()
    server.post("/tables/csv", "n;zip\n2;10001\n", CSV).ok()
    server.post("/tables/csv", "99,3,13/01/2024\n", CSV).ok()
    for body in ("n\n1.5\n", "n\n007\n", "day\n2024-02-30\n", "other\n1\n"):
        server.post("/tables/csv", body, CSV).problem(400, "type_mismatch")
    assert read(server, "csv") == [
        ["00501", 1, "2024-01-01"],
        ["10001", 2, None],
        ["99", 3, "2024-01-13"],
    ]


def test_types_come_from_the_whole_file(server, load):
    body = "a,b,c\n" + "1,2,01/02/2024\n" * 100_000 + "0.5,x,13/02/2024\n"
    assert types(load(body).ok().json) == {"a": "float64", "b": "string", "c": "date"}
    assert server.rows({"from": "csv", "steps": [{"limit": 1}]}) == [[1, "2", "2024-02-01"]]


@pytest.mark.seeds(4)
def test_quotes_and_line_ends_across_chunks(server, load, seed):
    generator = random.Random(seed)
    delimiter = ",;\t"[seed % 3]
    rows = [
        [n, "x" + "".join(generator.choices('ab ,;\t"\n\ré', k=generator.randrange(60))), n / 8]
        for n in range(15_000)
    ]
    rows[7000][1] = 'one "long"\nvalue' * 40_000
    load(write([["n", "text", "x"], *rows], delimiter=delimiter)).ok()
    assert read(server, "csv") == rows


@pytest.mark.parametrize("row", ["1,x,{}\n", '1,"x\n",{}\n'], ids=["plain", "quoted lines"])
def test_a_body_that_is_surveyed_as_it_arrives(server, row):
    """What the first parts say is kept, and so is what only the last says."""
    many = row.format("y" * 200) * 45_000
    parts = ["a,b,c\n0.5,x,\n,,\n" + many, many + "2,NA,\n\n(3 rows)\n"]

    def slowly():
        for part in parts:
            yield part.encode()
            time.sleep(0.2)

    with contextlib.closing(http.client.HTTPConnection(server.host, server.port)) as connection:
        connection.request("PUT", "/tables/slow.csv", slowly())
        described = json.load(connection.getresponse())
    assert count_and_sum(server, "slow", "a") == [90_002, 90_002.5]
    server.delete("/tables/slow")
    missing, empty, footer = described["detected"]["warnings"]
    assert "NA" in missing and "empty: 1, from line 3" in empty and "footer" in footer


def test_many_threads_store_the_rows_compressed(start_server):
    rows, sizes = [[n, f"s{n % 7}"] for n in range(50_000)], []
    for threads in (2, 8):
        server = start_server("--threads", threads)
        server.put("/tables/t.csv", write([["n", "s"], *rows])).ok()
        assert read(server, "t") == rows
        sizes.append(sum(path.stat().st_size for path in (server.store / "files").iterdir()))
    assert sizes[1] < sizes[0] * 0.75


def test_files_in_the_data_folder(start_server, tmp_path):
    (tmp_path / "months").mkdir()
    (tmp_path / "months/1.csv").write_text("zip,day,n\n10001,01/02/2024,\n")
    (tmp_path / "months/2.tsv").write_text("n\tzip\tday\n5\t00501\t13/02/2024\n")
    (tmp_path / "vague.csv").write_text("day\n01/02/2024\n")
    server = start_server("--data", tmp_path)
    assert read(server, "months") == [["10001", "2024-02-01", None], ["00501", "2024-02-13", 5]]
    assert "date_format" in server.get("/tables/vague").ok().json["error"]
    (tmp_path / "vague.csv").write_text("day\n2024-02-01\n")
    assert read(server, "vague") == [["2024-02-01"]]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["months", "vague.csv"]


@pytest.mark.parametrize("end", [b"\x1a", b"\r\n\x1a", b"\n\x1a\n", b"\n" + b"\x1a" * 100])
@pytest.mark.parametrize("start", [b"a,b\n1,2\n3,4", b"b\n2\n4", b'a,b\n1,"2"\n3,"4"'])
def test_a_ctrl_z_ends_the_file(server, start, end):
    server.put("/tables/marked", start + end, CSV).ok()
    assert server.rows({"sql": "select b from marked"}) == [[2], [4]]
    server.delete("/tables/marked").ok()
