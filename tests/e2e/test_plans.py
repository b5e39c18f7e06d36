"""What a plan's names, parameters and views mean, through a running server."""

import pytest
from harness import sequence

NUMBERS = {"columns": {"x": [1, 2, 3, 4]}}


def select(server, expression, source=NUMBERS, **more):
    return [
        row[0] for row in server.rows({"from": source, "steps": [{"select": [expression]}], **more})
    ]


def names(server, plan):
    return [column["name"] for column in server.plan(plan).ok().json["columns"]]


def typed(type_, *values):
    return {"columns": {"v": {"type": type_, "values": list(values)}}}


def test_columns_are_named_by_alias_own_name_or_text(server):
    steps = [{"select": ["X", " x  + 1 ", 'x as "a ""b"""']}]
    assert names(server, {"from": NUMBERS, "steps": steps}) == ["x", "x  + 1", 'a "b"']


def test_an_exact_name_wins_and_a_loose_tie_is_refused(server):
    source = {"columns": {"ab": [1], "AB": [2]}}
    assert select(server, "ab * 10 + AB", source) == [12]
    server.plan({"from": source, "steps": [{"select": ["Ab"]}]}).problem(400, "invalid_expression")


def test_using_keeps_one_copy_of_each_key(server):
    join = {"join": {"columns": {"x": [4, 5], "y": [40, 50]}}, "using": ["x"], "how": "full"}
    plan = {"from": NUMBERS, "steps": [join, {"sort": ["x desc"]}, {"limit": 3}]}
    assert server.rows(plan) == [[5, 50], [4, 40], [3, None]]
    assert names(server, {"from": NUMBERS, "steps": [join | {"as": "r"}]}) == ["x", "r.y"]


@pytest.mark.parametrize(
    ("test", "want"),
    [
        ("v < '2024-01-02 12:00'", [True, True, False, None]),
        ("v >= timestamp '2024-01-02'", [False, True, True, None]),
        ("v = timestamp '2024-01-02'", [False, True, False, None]),
        ("v = '2024-01-02 00:00:01'", [False, False, False, None]),
        ("v <> '2024-01-02 00:00:01'", [True, True, True, None]),
        ("date '2024-01-03' - interval 1 hour < v", [False, False, True, None]),
    ],
)
def test_a_date_meets_a_moment_without_rounding(server, test, want):
    days = typed("date", "2024-01-01", "2024-01-02", "2024-01-03", None)
    assert select(server, test, days) == want


def test_a_bound_may_be_finer_or_farther_than_the_column_holds(server):
    assert select(
        server, "v < '2024-01-01 00:00:00.5'", typed("timestamp(s)", "2024-01-01T00:00:00")
    ) == [True]
    nanoseconds = typed("timestamp(ns)", "2024-01-01T00:00:00")
    assert select(server, "v between '0001-01-01' and '9999-12-31'", nanoseconds) == [True]
    assert select(server, "x >= $low", params={"low": "2.00000000000000000001"}) == [
        False,
        False,
        True,
        True,
    ]


def test_lists_and_structs_compare_for_equality(server):
    lists = {"columns": {"l": [[1, None], [1], [], None]}}
    assert select(server, "l = [1, null]", lists) == [True, False, False, None]
    assert select(server, "l is distinct from []", lists) == [True, True, False, True]
    assert select(server, "{'a': x % 2, 'b': [x]} in ({'b': [3], 'a': 1})") == [
        False,
        False,
        True,
        False,
    ]


def test_structs_are_keys(server):
    points = {"columns": {"p": [{"a": 1}, None, {"a": None}, {"a": 1}]}}
    steps = [{"aggregate": ["count(*) as n"], "by": ["p"]}, {"sort": ["p"]}]
    assert server.rows({"from": points, "steps": steps}) == [
        [{"a": 1}, 2],
        [{"a": None}, 1],
        [None, 1],
    ]


@pytest.mark.parametrize("optimise", [True, False])
@pytest.mark.parametrize(
    "steps",
    [
        [{"join": NUMBERS, "on": "id = x"}, {"filter": "s::int32 > 0"}],
        [{"join": NUMBERS, "on": "id < 5 and s::int32 = x", "how": "semi"}],
        [{"join": NUMBERS, "on": "id <= x and s::int32 = x", "how": "left"}, {"filter": "x > 0"}],
        [
            {"derive": ["s::int32 as n"]},
            {"filter": "id < 5"},
            {"sort": ["id"]},
            {"filter": "n > 0"},
        ],
        [{"aggregate": ["max(id) as id"], "by": ["s"]}, {"filter": "id < 5 and s::int32 > 0"}],
    ],
)
def test_an_excluded_row_raises_no_error(server, steps, optimise):
    source = {"columns": {"id": [1, 9], "s": ["1", "bad"]}}
    assert server.rows(
        {"from": source, "steps": [*steps, {"select": ["id"]}]}, optimise=optimise
    ) == [[1]]


def test_views_take_parameters_and_have_defaults(start_server):
    server = start_server()
    steps = [{"filter": "x >= $low"}, {"limit": "$most"}]
    server.put("/views/some", {"from": NUMBERS, "steps": steps, "params": {"most": 1}}).ok()
    assert server.rows({"from": "some", "params": {"low": 2}}) == [[2]]
    assert server.rows({"from": "some", "params": {"low": 3, "most": None}}) == [[3], [4]]
    again = {"union": {"from": "some", "params": {"low": 4}}}
    assert server.rows({"from": "some", "steps": [again], "params": {"low": 1}}) == [[1], [4]]
    assert "$low" in server.plan({"from": "some"}).problem(400, "invalid_plan")["detail"]


def test_views_refuse_cycles_and_name_their_chain(start_server):
    server = start_server()
    server.put("/views/inner", {"from": NUMBERS}).ok()
    server.put("/views/middle", {"from": "inner"}).ok()
    server.put("/views/outer", {"from": "middle"}).ok()
    server.put("/views/inner", {"from": "outer"}).problem(400, "invalid_plan")
    server.delete("/views/inner").ok()
    problem = server.plan({"from": "outer"}).problem(404, "unknown_table")
    assert problem["pointer"] == "/from"
    assert '"outer" -> "middle"' in problem["detail"]


def test_views_count_as_expanded(start_server):
    server = start_server()
    server.put("/views/v0", {"from": NUMBERS, "steps": [{"filter": "x > 0"}] * 100}).ok()
    for level in range(1, 8):
        doubled = {"from": f"v{level - 1}", "steps": [{"union": f"v{level - 1}"}]}
        reply = server.put(f"/views/v{level}", doubled)
        assert reply.problem(413, "limit_exceeded") if level == 7 else reply.ok()
    assert select(server, "n", {"from": "v6", "steps": [{"aggregate": ["count(*) as n"]}]}) == [256]


def test_a_timeout_stops_a_plan_that_is_still_being_lowered(server):
    """Every join carries the columns of all before it, which would take gigabytes to lower."""
    row = {"columns": {"a": [1], "b": [1], "c": [1]}}
    joins = [{"join": "row", "as": f"r{n}", "on": f"a = r{n}.a"} for n in range(2000)]
    plan = {"with": {"row": row}, "from": "row", "steps": joins}
    server.plan(plan, build_side="left", timeout_ms=300).problem(504, "timeout")


def test_a_function_of_a_dictionary_of_one_string(server):
    same = {"columns": {"s": ["a", None] * 500}}
    assert select(server, "upper(s)", same) == ["A", None] * 500


ENDLESS = {"columns": {"x": sequence(2**40)}}
RARE = {"filter": "x % 100003 = 7"}


@pytest.mark.parametrize(
    ("steps", "want"),
    [
        ([RARE, {"limit": 2, "offset": 2}], [200013, 300016]),
        ([RARE, {"limit": 2}, {"select": ["x + 1"]}], [8, 100011]),
        ([RARE, {"limit": 3}, {"aggregate": ["sum(x)"]}], [300030]),
        ([RARE, {"limit": 0}, {"select": ["x + 1"]}], []),
        ([{"unnest": "[x, -x]", "as": "x"}, {"limit": 2, "offset": 200001}], [-100000, 100001]),
        (
            [
                {"select": ["x::string || '!' as s"]},
                {"filter": "s like '%0000!'"},
                {"limit": 2, "offset": 6},
            ],
            ["70000!", "80000!"],
        ),
        ([{"join": {"columns": {"x": [90000]}}, "using": ["x"]}, {"limit": 1}], [90000]),
        ([RARE, {"union": ENDLESS}, {"union": ENDLESS}, {"limit": 1, "offset": 1}], [100010]),
        ([{"limit": 2}, {"union": ENDLESS}, {"limit": 3, "offset": 1}], [1, 0, 1]),
    ],
)
def test_a_limit_stops_reading_wherever_it_stands(server, steps, want):
    assert server.rows({"from": ENDLESS, "steps": steps}) == [[value] for value in want]


def test_a_timeout_stops_a_launch_of_very_many_blocks(server):
    plan = {"from": ENDLESS, "steps": [{"aggregate": ["count(*)"], "by": ["x % 4000"]}]}
    server.plan(plan, timeout_ms=100).problem(504, "timeout")


def test_a_long_list_of_members_costs_no_operations(server):
    plan = {"from": NUMBERS, "steps": [{"filter": "x in $odd and (x > 1) in $truths"}]}
    plan["params"] = {"odd": list(range(1, 20000, 2)), "truths": [True, None] * 5000}
    assert server.rows(plan) == [[3]]
    assert sum(len(each["program"]) for each in server.explain(plan)["pipelines"]) < 5000


def test_a_plan_counts_against_the_host_budget(start_server):
    server = start_server("--host-memory", "16MiB")
    steps = [{"derive": ["x * 3 % 1000 + x // 7 as x"]}] * 9000
    problem = server.plan({"from": NUMBERS, "steps": steps}).problem(507, "out_of_memory")
    assert problem["memory"] == "host"
    assert "steps and programs" in problem["detail"]
    assert server.rows({"from": NUMBERS, "steps": [*steps[:1], {"limit": 1}]}) == [[3]]


def test_a_list_may_contain_lists_and_structs(server):
    source = {"columns": {"l": [[[1, None], None], [[2]], [], None]}}
    assert select(server, "list_contains(l, [1, null])", source) == [True, False, False, None]
    assert select(server, "list_contains(l, l[2])", source) == [None] * 4
    assert select(server, "{'a': x} in [{'a': 2}, null]") == [False, True, False, False]


def test_a_bare_fraction_of_an_interval_is_refused(server):
    day = typed("date", "2024-01-01")
    plan = {"from": day, "steps": [{"select": ["v + interval 1.5 day"]}]}
    server.plan(plan).problem(400, "invalid_expression")
    assert select(server, "v + interval '1.5 days'", day) == ["2024-01-02T12:00:00"]


def test_a_summary_derived_before_an_unnest_is_not_made_for_each_element(server):
    steps = [{"derive": ["list_max(l) as top"]}, {"unnest": "l", "as": "v"}]
    plan = {"from": {"columns": {"l": [[1, 4], [], [2]]}}, "steps": steps}
    steps.append({"select": ["top - v"]})
    assert server.rows(plan) == [[3], [0], [0]]
    lines = [line for each in server.explain(plan)["pipelines"] for line in each["program"]]
    indents = [len(line) - len(line.lstrip()) for line in lines if " = each " in line]
    assert len(indents) == 2
    assert indents[0] == indents[1]
