"""Regular expressions, JSON, and functions of strings, bits and lists, against DuckDB."""

import json
import statistics
from random import Random

import duckdb
import pyarrow as pa
import pytest

from oracle.calls import agree, each, plan_of, value
from oracle.compare import difference

LETTERS = "aaabbc1 .\nBé東𐐀"


def texts(random, letters=LETTERS, count=60, longest=20):
    return [
        "",
        None,
        *("".join(random.choices(letters, k=random.randint(1, longest))) for _ in range(count)),
    ]


def pattern(random, depth=0):
    atoms = [
        *"aabbc.é東",
        r"\d",
        r"\w",
        r"\S",
        r"\.",
        "[a-c]",
        "[^a\\s]",
        r"\pL",
        "[[:upper:]é]",
        r"\x{10400}",
    ]

    def piece():
        if random.random() < 0.1:
            return random.choice(["^", "$", r"\b", "(?m:^)", "(?m:$)"])
        atom = random.choice(atoms)
        if depth < 2 and random.random() < 0.3:
            atom = f"({random.choice(['', '', '?:', '?i:', '?s:'])}{pattern(random, depth + 1)})"
        count = random.choice(["", "", "", "*", "+", "?", "{2}", "{1,3}", "{2,}"])
        return atom + count + ("?" if count and random.random() < 0.25 else "")

    return "|".join(
        "".join(piece() for _ in range(random.randint(1, 3)))
        for _ in range(random.choice([1, 1, 2]))
    )


@pytest.mark.seeds(2)
def test_random_patterns(server, seed):
    random = Random(seed)
    calls = []
    for _ in range(30):
        written = (
            f"{random.choice(['', 'a?', '.'])}({pattern(random)}){random.choice(['', 'b*', '$'])}"
        )
        forms = [
            "regexp_matches(s, '@')",
            "s ~ '.*@'",
            "regexp_extract(s, '@', 1)",
            "regexp_extract_all(s, '@', 1)",
            r"regexp_replace(s, '@', '<\1\\\0>', 'g')",
            "string_split_regex(s, '@')",
        ]
        calls += [form.replace("@", written) for form in forms]
    agree(server, {"s": texts(random)}, calls)


def test_patterns_of_every_kind(server):
    urls = ["http://www.a.org/x", "https://b.com/", "ftp://c/", "see http://d.net/e f", "a.b", "K"]
    too_large_for_a_table = "a.{0,30}b.{12}(c)"
    calls = [
        r"regexp_replace(s, '^https?://(?:www\.)?([^/]+)/.*$', '\1')",
        r"regexp_extract(s, '(?P<scheme>\w+)://([^/]+)', ['scheme', 'host'])",
        "regexp_extract_all(s, '(a)|(b)', ['a', 'b'])",
        "regexp_replace(s, '(b)', s)",
        *each(
            "regexp_matches(s, {})",
            ["'http://'", "'A.B', 'is'", "'a.b', 'l'", r"'\Qa.\Eb{,2}|k', 'i'", "null"],
        ),
        *each(
            "s {}", ["similar to 'h.*'", "not similar to '[a-c]+'", "!~ 'a.b'", "glob '*[!a].?*'"]
        ),
        *each("regexp_{}(s, '{}')", "matches;extract;extract_all", [too_large_for_a_table]),
        *each(
            "regexp_{}(s, '{}')",
            "matches;extract;extract_all",
            [r"\.\w+$", r"\b[a-c]*$", "(^|a)b*$", "[^/]+$", "é+$", "(?i)k$", "$"],
        ),
        f"regexp_replace(s, '{too_large_for_a_table}', '\\1', 'g')",
        "regexp_escape(s)",
    ]
    agree(server, {"s": [*urls, *texts(Random(0), "abcé", longest=90)]}, calls)


def document(random, depth=0):
    kind = random.randrange(5 if depth < 3 else 3)
    if kind == 3:
        return [document(random, depth + 1) for _ in range(random.randint(0, 3))]
    if kind == 4 or depth == 0:
        return {
            key: document(random, depth + 1)
            for key in random.sample(["a", "b", "é", "a b", "c/d"], 3)
        }
    number = (
        random.choice([-1, 1])
        * random.choice([1, 1.5, random.random()])
        * 10.0 ** random.randint(-9, 23)
    )
    word = "".join(random.choices('ab "\\/\n\t\x01é𐐀', k=random.randint(0, 12)))
    return random.choice([None, True, False, random.randint(-99, 99), number, word, word])


@pytest.mark.seeds(2)
def test_json(server, seed):
    random = Random(seed)
    good = [
        json.dumps(
            document(random), ensure_ascii=random.random() < 0.5, indent=random.choice([None, 1])
        )
        for _ in range(150)
    ]
    good += ['{"a": [1, 2,], "a": 3,}', "[NaN, -0, 1e400, -Infinity]", " 2.50 ", None]

    def damaged(text):
        at = random.randrange(len(text))
        return (
            text[:at] + random.choice(["", *',:"\\]}[{ 0e-.']) + text[at + random.randint(0, 1) :]
        )

    paths = [
        "'a'",
        "'é'",
        "0",
        "-1",
        "'$'",
        "'$.a.b'",
        "'$.b[1]'",
        "'$.a[#-1]'",
        """'$."a b"'""",
        "'/c~1d/0'",
    ]
    calls = [
        *each("(j {} {})", "->;->>", [*paths, "'$.a[*]'", "'$.*.a'", "['a', 'b']", "p"]),
        *each("json_{}(j, '$.a')", "type;keys;array_length;exists;value"),
        *[
            "j -> 'a' ->> 'b'",
            "(j -> 'b' -> 0)",
            "json(j)",
            "(j::json)['b'][0]",
            "(j::json).a.b",
            "to_json(1.50)",
            "json_keys(j)",
            "json_valid(bad)",
            "try_cast(bad as json)",
        ],
        *[
            "to_json(bad)",
            "to_json({'k': [p, null], 'n': 1.5::double})",
            "json_object('j', j::json, p2, 1)",
            "json_array(p, true)",
        ],
    ]
    columns = {"j": good, "bad": [text and damaged(text) for text in good]}
    columns["p"] = [random.choice(["a", "$.b", "/a/1", None]) for _ in good]
    agree(server, columns | {"p2": ["k"] * len(good)}, calls)


@pytest.mark.seeds(1)
def test_json_that_differs_little_from_row_to_row(server, seed):
    random = Random(seed)
    usual = '{"id": %d, "s": "%s", "a": {"n": 0, "b": "7"}, "l": [true, {"b": -1.5}], "b": null}'
    pieces = [*["é:{"] * 20, r"\\", r"\"", r"\"b", r"\/", r"\u00e9", r"\ud83e\udd86"]
    usual = usual.replace('"a": {', r'"x\"b": 1, "a": {').replace('"n"', r'"\u006e"')
    # Some have over 64 tokens.
    forms = [usual, usual.replace("[true,", "[true," + "[0]," * 20)]
    documents = []
    for _ in range(3000):
        text = random.choice(forms) % (
            random.getrandbits(30),
            "".join(random.choices(pieces, k=random.randint(0, 25))),
        )
        at = random.randrange(len(text))
        change = random.choice(["", *'{}[],:" \n\\0-.ex'])
        documents.append(text[:at] + change + text[at + random.randint(0, 1) :])
    found = each(
        "case when json_valid(j) then j ->> '{}' end", "b;$.a.b;/l;$.s.b;$.a.id;$.a.n;$.l[1].b;/l/0"
    )
    calls = [
        "json_valid(j)",
        *found,
        "case when json_valid(j) then try_cast(j -> '$.a.b' as double) end"
        " <=> case when json_valid(j) then try_cast(j ->> '$.a.b' as double) end",
    ]
    agree(server, {"j": documents}, calls)


@pytest.mark.seeds(2)
def test_json_with_few_layouts_and_any_atoms(server, seed):
    random = Random(seed)
    layouts = [
        '{"a": _, "l": [_, {"b": _}], "b": _}',
        '{"a": _, "l": [_, _, []], "%s": {"b": _},}' % ("k" * 70),
        '{"a": {"b": _}, "%s":_ }' % ("k" * 27),
        " [_,_]",
        "_",
    ]
    plain = ['"x"', '""', '"%s"' % ("é," * 30), "7", "0", "-12", "0.25", "true", "false", "null"]
    rare = [r'"\"]"', r'"\u00e9\\"', "1e3", "-0.5E-2", "1" * 18, "0." + "5" * 40, "[]", '{"b": 1}']
    bad = ["01", "-01", "-", "1.", "1.2.3", "1..2", ".5", "1e", "1-2", "tru", "truee", "", "1 2"]
    bad += ['"', r'"\x"', '"\t"', '"a""', '"a" ', "0." + "5" * 30 + ".5", "1" * 31 + "."]

    def filled(layout):
        first, *rest = layout.split("_")
        kinds = random.choices([plain, rare, bad], [50, 3, 2], k=len(rest))
        text = first + "".join(random.choice(k) + part for k, part in zip(kinds, rest, strict=True))
        return random.choices([text, text[: random.randrange(len(text) + 1)], None], [50, 1, 1])[0]

    # The usual layout changes every 1,024 rows.
    documents = [
        filled(random.choice([layouts[row // 1024]] * 30 + layouts)) for row in range(5 * 1024)
    ]
    answers = [
        *each("j ->> '{}'", "a;b;$.a.b;$.l[1];$.l[#-1];$.l[1].b;$[1];$"),
        *["json_keys(j)", "json_array_length(j, 'l')", "j ->> '$.*'"],
    ]
    calls = ["json_valid(j)", *(f"case when json_valid(j) then {a} end" for a in answers)]
    agree(server, {"j": documents}, calls)


@pytest.mark.seeds(1)
def test_strings(server, seed):
    random = Random(seed)
    columns = {
        "s": texts(random, LETTERS + ",%4'́", longest=130),
        "t": texts(random, "ab,é", longest=3)[::-1],
    }
    columns["n"] = pa.array(
        [random.choice([None, *range(-2, 40)]) for _ in columns["s"]], pa.int32()
    )
    calls = [
        *each(
            "{}(s)", "reverse;ascii;unicode;md5;sha1;sha256;hex;bin;url_encode;bit_length;encode"
        ),
        *each(
            "{}(s, t)", "strpos;string_split;levenshtein;jaro_similarity;jaro_winkler_similarity"
        ),
        *each("{}(s, n, t || 'x')", "lpad;rpad"),
        *each("decode({})", "unhex(hex(s));unbin(bin(s));from_base64(to_base64(encode(s)))"),
        "repeat(t, n)",
        *each("repeat('{}', n)", "é;abc"),
        *each("{}(s, n * {}, '{}')", "lpad;rpad", "1;4;40", " ;東"),
        *each("split_part(s, '{}', -1)", "a;ab;aa;é"),
        "strip_accents(s || 'Åñ-ǖйø한')",
        "length_grapheme(s || '🇩🇪🇫🇷🤦🏼')",
        *each("{}_grapheme(t || 'e\u0301x', n % 9 - 4)", "left;right;substring"),
        "substring_grapheme(t || 'e\u0301x', n % 3, n % 7 - 2)",
        *each("parse_{}(replace(s, 'a', '/'))", "path;dirname;dirpath;filename"),
        *each("parse_filename(replace(replace(s, 'c', '/'), 'B', '{}'), true)", "\\;."),
        "bar(n, 0, 30, 7.5)",
        "translate(s, 'aé 東', t)",
        "concat_ws(t, s, null, n)",
        "chr(n * 999 + 2000)",
        "url_decode(url_encode(s) || '%4+%')",
        "to_base64(encode(s))",
        "position(t in s)",
        "s ^@ t",
        "jaccard(s || 'x', t || 'y')",
        "hamming(md5(s), md5(t))",
        "[s, t]::varchar",
        "{'s': t, 'l': [n]}::varchar",
        *[
            "(t, n)::varchar",
            "array_to_string(string_split(s, 'a'), '--')",
            "array_to_string([t, s], ', ')",
        ],
    ]
    agree(server, columns, calls)


@pytest.mark.seeds(1)
def test_numbers(server, seed):
    random = Random(seed)
    reals = [0.0, 0.5, 2.5, 0.125, 999999.5, 1e40, 5e-324, None]
    reals += [random.uniform(-1, 1) * 10.0 ** random.randint(-8, 22) for _ in range(72)]

    def integers():
        return [random.choice([-1, 1]) * random.getrandbits(random.randint(1, 62)) for _ in reals]

    columns = {"x": reals, "a": integers(), "b": integers()}
    columns["small"] = pa.array([random.randint(-128, 127) for _ in reals], pa.int8())
    columns["u"] = pa.array([random.getrandbits(64) for _ in reals], pa.uint64())
    calls = [
        *each("{} {} {}", "a;small", "&;|", "b;12"),
        *each("{}({})", "~;bit_count", "a;small;u"),
        *each("{} >> small", "a;u::hugeint"),
        *each("{}(a)", "hex;bin;format_bytes;formatReadableDecimalSize"),
        *each("{}(x)", "cbrt;signbit;even"),
        *each("printf('{}', x)", "%f;%.0f;%.9f;%10.2f|;%+e;%.10g;%G;%-12.3g|;%,.2f;%09.1f"),
        *each("printf('{}', a)", "%d;%5d%%;%020d;%,d;%x;%#X;%-25o|"),
        *each(
            "format('{}', a, x, 'é')",
            ["{} {} {}", "{2:*^6}{{{0:>22}}} {0:,}", "{1:.3f} {1:.3g} {0:b}"],
        ),
        *each("trunc({}, {})", "x;a;(a % 99999)::decimal(9,3)", "2;-2"),
        "to_json([x, x / 0])",
        "xor(a, b)",
        "u & 255",
        "(a & 255) << (b & 31)",
        "gcd(a, b)",
        "lcm(small, 6::bigint)",
        "nextafter(x, 1)",
        "to_base(abs(a), 36, 5)",
        "factorial((b & 31)::int)",
        "gamma(abs(small / 9) + 1)",
        "lgamma(small + 129)",
        "fdiv(a, 7)",
        "fmod(small, 7)",
        "round_even(small / 4, 1)",
    ]
    agree(server, columns, calls)


@pytest.mark.seeds(1)
def test_lists(server, seed):
    random = Random(seed)

    def lists():
        return [
            None,
            *(
                [random.choice([None, *range(6)]) for _ in range(random.randint(0, 7))]
                for _ in range(60)
            ),
        ]

    columns = {
        "l": lists(),
        "m": lists()[::-1],
        "n": [random.choice([None, *range(-3, 6)]) for _ in range(61)],
    }
    ends = "timestamp '2024-01-31', timestamp '2024-01-31' + to_days(n * 70)"
    calls = [
        *each(
            "list_{}(l)",
            "unique;reverse;count;first;last;any_value;median;var_samp;stddev_pop;string_agg",
        ),
        *each("list_{}(l)", "grade_up;mad;product;entropy"),
        "list_histogram(l) <=> map_entries(list_histogram(l))",
        "list_mode(l || l[1:1] || l[1:1] || l[1:1] || l[1:1])",
        *each("list_slice(l, {})", "1, -1, 2;5, 2, -2"),
        *each("list_zip(l, m{})::varchar", ";, true"),
        "struct_update(struct_insert({'a': n}, b := l), a := 'x', c := 1)",
        "to_json(l)::int[]",
        """from_json(json_object('a', l, 'b', to_json([n])), '{"a": ["INT"], "b": "INT"}')""",
        *each("list_{}(l, m)", "has_any;has_all"),
        *each("{}({})", "range;generate_series", ["n", "2, n", "n, -4, -2", "0, 9, n"]),
        *each(f"{{}}({ends}, interval {{}})", "range;generate_series", "1 month;'-35 days'"),
        *each("array_pop_{}(l)", "back;front"),
        "list_distinct(l) <=> list_sort(list_distinct(l))",
        "list_intersect(l, coalesce(m, [])) <=> list_sort(list_intersect(l, coalesce(m, [])))",
        "list_position(l, n)",
        "list_prepend(n, l)",
        "array_to_string(l, '|')",
        "list_aggregate(l, 'max')",
        "list_resize(l, 3, n)",
        "list_select(l, [2, 1])",
        "list_where(l, [true, false, true])",
        "concat(l, m)",
        "list_cosine_similarity([1, 2], [coalesce(n, 0), 3]) + list_distance([1, 2], [4, 6])",
        "(n, 1) = (1, 1) <=> (n, 1) is not distinct from (1, 1)",
    ]
    agree(server, columns, calls)


@pytest.mark.seeds(1)
def test_aggregates_made_of_others(server, seed):
    random = Random(seed)
    columns = {
        "k": random.sample(range(500), 80),
        "n": pa.array([random.choice([None, *range(-9, 9)]) for _ in range(80)], pa.int8()),
        "u": pa.array([random.getrandbits(64) for _ in range(80)], pa.uint64()),
    }
    frames = "partition by k % 9;order by k rows between 3 preceding and 1 preceding"
    calls = [
        *each("{}(n) over ({})", "bit_and;bit_or;bit_xor;product;entropy;mad", frames),
        *each("{}(u) over ({})", "bit_and;bit_or;bit_xor", frames),
        *each("{}(distinct n) over (order by k)", "bit_xor;product"),
        "bit_xor(u) filter (n > 0) over (order by k)",
        "histogram(n) over (order by k) <=> map_entries(histogram(n) over (order by k))",
        "median(distinct n) over (order by k rows 5 preceding)",
        "rank(order by n desc) over (partition by k % 3)",
        "fill(n::double) over (partition by k % 7 order by k)",
    ]
    agree(server, columns, calls)


@pytest.mark.parametrize("rows", [0, 40, 30_000])
@pytest.mark.parametrize("key", ["0", "i % 7", "i % 50 * 1000003", "'k' || i % 3"])
def test_aggregates_of_frequencies_and_distances(server, rows, key):
    """Many rows count few values by direct index, and otherwise by hash."""
    values = ["nullif(i * i % 23, 4)", "i * i % 1009 * 0.25", "(i * i % 13)::double / 4"]
    calls = [
        *each("round({}({})::double, 9)", "entropy;mad", values),
        *each("round(entropy({}), 9)", "'s' || i % 5;[i % 4];distinct i % 6;to_hours(i % 3)"),
        "round(entropy(i % 9) filter (i % 7 = 1), 9)",
        "mode(least(i, 30))",
        "mad(timestamp '2024-01-01' + to_seconds(i * i % 99))::varchar",
        "sum(i)::bigint",
    ]
    calls = ", ".join(f"{call} as c{place}" for place, call in enumerate(calls))
    grouping = "" if key == "0" else "group by k"
    sql = f"select {key} as k, {calls} from range({rows}) t(i) {grouping}"
    wanted = duckdb.connect(config={"threads": 1}).execute(sql).to_arrow_table()
    assert difference(server.arrow({"sql": sql}), wanted, ordered=False) is None


def test_the_median_distance_puts_what_is_not_finite_last(server):
    lists = [
        "1, 2, 4, 'inf', 'nan'",
        "'-inf', 1, 2, 8, null",
        "'inf', 'inf', 'inf', 1",
        "7",
        "null",
    ]
    calls = ", ".join(f"list_mad([{values}]::double[])::varchar" for values in lists)
    assert server.rows({"sql": f"select {calls}"}) == [["3.0", "3.5", "nan", "0.0", None]]
    days = each("date '{}'", "2024-01-01;2024-01-02;2024-01-05;infinity;-infinity")
    calls = f"list_mad([{', '.join(days)}])::varchar, list_mad([{days[-1]}])"
    assert server.rows({"sql": f"select {calls}"}) == [["3 days", None]]


@pytest.mark.parametrize("call", ["mad('a')", "mad(interval 1 day)", "list_mad([true])"])
def test_the_median_distance_names_the_types_that_it_takes(server, call):
    problem = server.plan({"sql": f"select {call}"}).problem(400, "type_mismatch")
    assert problem["detail"].startswith('"mad" needs numbers, dates or times')


def test_counting_a_long_list_takes_no_quadratic_time(server):
    calls = "list_entropy(l), list_sum(map_values(list_histogram(l))), list_mode(l)"
    sql = f"select {calls} from (select list(i % 32768 order by i) as l from range(65536) t(i))"
    assert server.rows({"sql": sql}) == [[15, 65536, 0]]


def test_random_numbers_belong_to_their_rows(server):
    source = {"columns": {"k": list(range(3000))}}
    steps = [
        {
            "select": [
                "random() as a",
                "random() as b",
                "list_transform([1, 2], x -> random()) as l",
            ]
        },
        {"unnest": "l", "as": "e"},
    ]
    rows = server.arrow({"from": source, "steps": steps}).to_pydict()
    assert [len(set(rows[name])) for name in "abe"] == [3000, 3000, 6000]
    assert 0 <= min(rows["a"]) <= max(rows["a"]) < 1
    assert abs(statistics.mean(rows["a"]) - 0.5) < 0.04
    assert abs(statistics.correlation(rows["a"], rows["b"])) < 0.12
    assert len({value(server, "random()") for _ in range(4)}) == 4


def test_hashes_depend_on_values_alone(server):
    rows = server.rows(
        {
            "from": {"columns": {"k": [*range(-500, 500), None]}},
            "steps": [{"select": ["hash(k) as h", "hash(k::hugeint) = hash(k)"]}],
        }
    )
    assert all(is_same for _, is_same in rows)
    assert len({row[0] for row in rows}) == 1001
    assert len({row[0] % 64 for row in rows}) == 64
    assert value(server, "hash(n, 'a') <> hash('a', n) and hash([n]) = hash([1::int64])")


def test_error_is_raised_only_for_rows_that_reach_it(server):
    assert value(server, "case when n > 1 then error('too many') else n end") == 1
    reply = server.plan(plan_of("case when n > 0 then error('row ' || n) else n end"))
    assert reply.problem(400, "invalid_request")["detail"] == "row 1"


@pytest.mark.parametrize(
    ("call", "status", "words"),
    [
        ("regexp_matches('a', '(a')", 400, "a ( is not closed"),
        ("regexp_matches('a', '(?=a)')", 400, "looking ahead"),
        (r"regexp_matches('a', '(a)\1')", 400, "references back"),
        ("regexp_matches('a', '((a{1000}){1000}){1000}')", 400, "too large"),
        ("regexp_matches('a', random()::string)", 400, "the same for every row"),
        (r"regexp_replace('a', 'a', '\1')", 400, "lacks"),
        ("""'{"a": 1' ->> 'a'""", 422, "is not JSON"),
        ("json_extract('1', '$.[')", 400, "is not a path"),
        ("url_decode('%ff')", 422, "not UTF-8"),
        ("repeat('abc', n * 1000000000)", 413, "1 GiB"),
        ("printf('%d %d', n)", 400, "more arguments"),
        ("n << 63", 422, "does not fit"),
        ("nfc_normalize('é')", 400, '"nfc_normalize" is not supported'),
        ("try_cast('{a=1}' as struct(a int))", 422, "Write it as JSON"),
        ("'[1]'::struct(a int)", 422, "is not an object"),
        ("sqr(n)", 400, 'Did you mean "sqrt"'),
    ],
)
def test_errors(server, call, status, words):
    reply = server.plan(plan_of(call))
    assert (reply.status, words in reply.json["detail"]) == (status, True), reply.text
