"""The sweep's cases: each step and family of functions, as a plan and as ordinary SQL.

Each reduces its rows to a few, so that the reply does not dominate.
"""

from collections.abc import Sequence

from harness import Plan
from oracle.translate import to_sql

from bench.contest import Query

COUNT = "count(*) as n"


def _steps(name: str, *steps: Plan, table: str = "sales", sql: str = "") -> Query:
    """Without `sql`, for steps whose translation is plain: no sort, derive, unnest or histogram."""
    plan = {"from": table, "steps": list(steps)}
    return Query(name, [plan], [sql or to_sql(plan)])


def _named(values: Sequence[str]) -> list[str]:
    return [f"{value} as v{place}" for place, value in enumerate(values)]


def _totals(*values: str) -> Plan:
    return {"aggregate": _named(values)}


def _whole(name: str, *values: str, table: str = "sales") -> Query:
    return _steps(name, _totals(*values), table=table)


def _sums(name: str, *values: str, table: str = "sales") -> Query:
    return _whole(name, *(f"sum({value})" for value in values), table=table)


def _texts(name: str, *values: str) -> Query:
    return _sums(name, *(f"length({value})" for value in values))


def _filter(name: str, condition: str, table: str = "sales") -> Query:
    return _steps(name, {"filter": condition}, {"aggregate": [COUNT]}, table=table)


def _groups(name: str, keys: list[str], *values: str, table: str = "sales") -> Query:
    """Groups, and then counts the groups and finds the greatest of each value."""
    summary = ["count(*)", *(f"max(v{place})" for place in range(len(values)))]
    return _steps(name, {"aggregate": _named(values), "by": keys}, _totals(*summary), table=table)


def _join(name: str, right: str | Plan, on: str, how: str, *values: str, left: str = "") -> Query:
    step = {"join": right, "how": how} | ({"on": on} if on else {})
    return _steps(name, step, _totals("count(*)", *values), table=left or "sales")


def _ordered(name: str, keys: list[str], limit: int, offset: int = 0, table: str = "") -> Query:
    """The last key tells rows apart."""
    columns, table = [key.split()[0] for key in keys], table or "sales"
    steps: list[Plan] = [{"select": columns}, {"sort": keys}, {"limit": limit, "offset": offset}]
    sql = f"select {', '.join(columns)} from {table} order by {', '.join(keys)}"
    return _steps(name, *steps, table=table, sql=f"{sql} limit {limit} offset {offset}")


def _histogram(name: str, value: str, rows: str, table: str, weight: str = "") -> Query:
    """Bins of width 1, of which the full ones are counted."""
    step = {"histogram": value, "bins": 64, "range": [0, 64]}
    total = f"sum({weight})" if weight else "count(*)"
    bins = f"select {total} as count from ({rows}) where x is not null"
    summary = _totals("count(*)", "max(count)")
    sql = f"select {', '.join(summary['aggregate'])} from ({bins} group by least(floor(x), 64))"
    step |= {"weight": weight} if weight else {}
    return _steps(name, step, {"filter": "count > 0"}, summary, table=table, sql=sql)


def _rows(rows: int) -> list[Query]:
    net = "price * (1 - discount)"
    half = {"from": "sales", "steps": [{"filter": "paid"}, {"select": ["store", "quantity"]}]}
    by_store = {"aggregate": ["sum(quantity) as s"], "by": ["store"]}
    rare = {"filter": "quantity = 7 and store = 11"}
    return [
        _filter("filter range", "quantity between 10 and 90 and weight < 5"),
        _filter("filter or", "store = 3 or not paid or discount is null"),
        _filter("filter in", f"product in ({', '.join(str(n * n) for n in range(60))})"),
        _filter("filter in text", "buyer in ('red 0', 'Green 1', 'café 10', 'nobody', 'spare 99')"),
        _steps("select", rare, {"filter": "weight > 9"}, {"select": ["id", "note", "sold"]}),
        _steps(
            "derive",
            {"derive": [f"{net} as net", "net * quantity as due_now"]},
            _totals("sum(due_now)"),
            sql=f"select sum({net} * quantity) as v0 from sales",
        ),
        _steps("limit", rare, {"select": ["id", "city"]}, {"limit": 10, "offset": rows // 50_000}),
        _steps("union totals", {"union": half}, _totals("sum(quantity)", "count(weight)")),
        _steps("union groups", {"union": half}, by_store, _totals("count(*)", "max(s)")),
        _steps("union filter", {"union": "sales"}, rare, _totals("sum(strlen(note))")),
        _steps(
            "unnest",
            {"unnest": "items", "as": "item"},
            {"aggregate": [COUNT], "by": ["item"]},
            _totals("count(*)", "max(n)"),
            table="baskets",
            sql="select count(*) as v0, max(n) as v1 from (select count(*) as n from"
            " (select unnest(items) as item from baskets) group by item)",
        ),
        _histogram("histogram", "weight", "select weight as x from sales", "sales"),
        _histogram(
            "histogram weight", "weight", "select weight as x, * from sales", "sales", "weight"
        ),
        _histogram("histogram list", "items", "select unnest(items) as x from baskets", "baskets"),
    ]


def _groupings() -> list[Query]:
    usual, store = ("count(*)", "sum(quantity)"), ["store"]
    return [
        _groups("group few", ["paid"], *usual, "avg(weight)"),
        _groups("group skewed", store, *usual, "sum(price)"),
        _groups("group dense", ["product"], *usual),
        _groups("group many", ["customer"], *usual),
        _groups("group city", ["city"], *usual),
        _groups("group text", ["buyer"], *usual),
        _groups("group composite", ["store", "due", "paid"], *usual),
        _groups("group computed", ["lower(substring(note, 1, 6)) as start"], *usual),
        _groups("group list", ["tags[1:2] as start"], "count(*)", table="baskets"),
        _groups("distinct", ["product", "paid"]),
        _groups("distinct text", ["note"]),
        _whole("min max", "min(weight)", "max(sold)", "min(price)", "max(customer)"),
        _whole("min max text", "min(note)", "max(buyer)"),
        _groups("max text groups", store, "max(note)"),
        _groups("avg", store, "avg(price)", "avg(angle)"),
        _groups("variance", store, "stddev_samp(weight)", "var_samp(quantity)"),
        _groups("bool and or", store, "bool_and(paid)", "bool_or(quantity > 198)"),
        _whole("arg_min", "arg_min(id, weight)", "arg_max(note, weight)"),
        _groups("arg_max groups", ["product"], "arg_max(id, weight)"),
        _whole("count distinct", "count(distinct customer)"),
        _groups("distinct groups", store, "count(distinct product)", "count(distinct city)"),
        _steps("median", {"filter": "quantity < 40"}, _totals("median(weight)")),
        _groups("quantile groups", store, "quantile_cont(quantity, 0.9)"),
        _whole(
            "filtered totals", "sum(price) filter (where paid)", "count(*) filter (where id > 9)"
        ),
    ]


def _joins() -> list[Query]:
    key, dear = "product = article", {"from": "products", "steps": [{"filter": "cost > 150"}]}
    return [
        _join("join dense", "products", key, "inner", "sum(cost)"),
        _join("join sparse", "customers", "customer = client", "inner", "sum(credit)"),
        _join("join text", "customers", "buyer = who", "inner", "sum(credit)"),
        _join("join city", "cities", "city = town", "inner", "sum(tax)"),
        _join("join composite", "products", f"{key} and store = home", "inner", "sum(cost)"),
        _join("join left", dear, key, "left", "sum(strlen(family))"),
        _join("join full", dear, key, "full", "count(article)", "count(product)"),
        _join("join semi", dear, key, "semi", "sum(quantity)"),
        _join("join anti", "customers", "customer = client", "anti", "sum(quantity)"),
        _join("join semi if", "sales", f"{key} and quantity > cost", "semi", left="products"),
        _join("join range", "bands", "weight >= low and weight < high", "inner", "sum(low)"),
        _join("join cross", "bands", "", "cross", "sum(weight * high)"),
    ]


def _orders(rows: int) -> list[Query]:
    # Rows from the middle need the whole sort, yet keep the reply small.
    def middle(name: str, keys: list[str], table: str, count: int) -> Query:
        steps: list[Plan] = [{"limit": count}, {"sort": keys}, {"limit": 3, "offset": count // 2}]
        columns = [key.split()[0] for key in keys]
        sql = f"from (select {', '.join(columns)} from {table} where rowid < {count})"
        sql += f" order by {', '.join(keys)} offset {count // 2}"
        return _steps(name, {"select": columns}, *steps, table=table, sql=f"from ({sql}) limit 3")

    return [
        middle("sort number", ["weight"], "sales", rows // 4),
        middle("sort composite", ["city", "due desc", "id"], "sales", rows // 10),
        middle("sort text", ["note"], "sales", rows // 25),
        _ordered("top number", ["weight desc", "id"], 10),
        _ordered("top text", ["note desc", "id"], 10),
        _ordered("top ties", ["store", "paid", "id desc"], 100),
    ]


def _numbers() -> list[Query]:
    return [
        _sums("integers", "quantity::bigint * store + id", "id // (store + 1)", "customer % 1000"),
        _sums("floats", "weight * angle + weight / (store + 1)", "abs(weight - 3)"),
        _sums("decimals", "price * discount + price", "round(price * discount, 1)", "price / 7"),
        _sums("rounding", "round(weight, 2)", "floor(weight)", "ceil(price)", "sign(angle)"),
        _sums("exp and log", "ln(weight)", "exp(angle)", "sqrt(weight)", "pow(weight, 1.5)"),
        _sums("trigonometry", "sin(angle)", "cos(weight)", "atan2(angle, weight)", "tanh(angle)"),
        _sums(
            "conditions",
            "case when paid then quantity when weight > 3 then store else 0 end",
            "coalesce(nullif(quantity, 3), store)",
            "greatest(quantity, store, product)",
        ),
        _sums("cast numbers", "weight::integer", "weight::decimal(12,3)", "price::double"),
        _texts("integer to text", "customer::varchar", "price::varchar"),
        _texts("float to text", "weight::varchar"),
        _texts("time to text", "sold::varchar", "due::varchar"),
        _sums("text to number", "amount_text::decimal(12,2)", "amount_text::double"),
        _whole("text to time", "max(sold_text::timestamp)"),
    ]


def _text_functions() -> list[Query]:
    return [
        _texts("length", "note"),
        _texts("substring", "substring(note, 4, 9)"),
        _filter("lower upper", "lower(note) < upper(buyer)"),
        _texts("trim", "trim(note, 'red ')"),
        _filter("concatenate", "buyer || '/' || note > 'gift'"),
        _texts("replace", "replace(note, 'red', 'rosé')"),
        _texts("split_part", "split_part(note, ' ', 3)"),
        _filter("starts ends", "starts_with(note, 'blue') or ends_with(note, 'café')"),
        _filter("contains", "contains(note, 'steel')"),
        _filter("like", "note like '%Zürich%12_4%'"),
        _filter("ilike", "note ilike '%москва%'"),
        _filter("like city", "upper(city) like '%É 1%'"),
        _filter("regexp_matches", r"regexp_matches(note, '[a-z]+ \d*(12|7\d7) [A-Z]')"),
        _filter("regexp literal", r"regexp_matches(note, 'steel \d+ (red|blue)')"),
        _filter("regexp any case", r"regexp_matches(note, 'москва \d+5 ', 'i')"),
        _filter("similar to", r"note similar to '\w+ .* \d{7} .*e'"),
        _texts("regexp_extract", r"regexp_extract(note, '(\d+) (\S+)$', 1)"),
        _texts("regexp_replace", r"regexp_replace(note, '(\d)\d+', '\1x', 'g')"),
        _sums("regexp_extract_all", r"len(regexp_extract_all(note, '[a-z]+'))"),
        _sums("string_split", "length(string_split(note, ' ')[-2])"),
        _sums("regexp split", r"len(string_split_regex(note, '\s+'))"),
        _sums("strpos", "strpos(note, 'e')", "ascii(note)"),
        _texts("pad repeat", "lpad(note, 40, '.')", "repeat(buyer, 2)"),
        _texts("reverse translate", "reverse(note)", "translate(note, 'eé', 'a')"),
        _texts("concat_ws", "concat_ws('/', buyer, city, note)"),
        _texts("printf", "printf('%05d %.2f %s', store, weight, buyer)"),
        _texts("url", "url_decode(url_encode(note))"),
        _texts("hex base64", "hex(note)", "to_base64(encode(note))"),
        _filter("md5", "md5(note) < '1'"),
        _filter("uuid", "md5(note)::uuid::varchar < '1'"),
        _filter("sha", "sha1(note) < sha256(note)"),
        _sums("distances", "levenshtein(note, buyer)", "jaro_winkler_similarity(note, buyer)"),
        _texts("strip_accents", "strip_accents(note)"),
        _sums("graphemes", "length_grapheme(buyer)"),
        _texts("paths bar", "parse_filename(note, true)", "bar(quantity, 0, 200, 20)"),
        _sums(
            "from_json",
            """length(from_json(body, '{"url": "VARCHAR"}').url)""",
            "len((body -> 'tags')::varchar[])",
            table="events",
        ),
        _texts("to_json", "to_json({'buyer': buyer, 'n': quantity, 'w': weight})"),
        _sums("json text", "length(body ->> '$.user.name')", table="events"),
        _sums("json fields", "(body ->> 'n')::int", "length(body -> 'tags')", table="events"),
        _sums(
            "json members",
            "len(json_keys(body))",
            "json_array_length(body, 'tags')",
            table="events",
        ),
        _sums("bits", "id & 255 | store", "xor(id, customer) >> 40", "bit_count(id << 3)"),
        _filter("hash random", "hash(note, id) % 8 < 8 and random() < 1"),
    ]


def _times() -> list[Query]:
    return [
        _sums("date parts", "year(due)", "month(sold)", "dayofweek(due)", "hour(sold)"),
        _groups("date_trunc", ["date_trunc('month', sold) as start"], "count(*)"),
        _groups("time_bucket", ["time_bucket(interval 6 hours, sold) as start"], "count(*)"),
        _sums("date_diff", "date_diff('day', sold, due)", "date_diff('month', sold, due)"),
        _filter("intervals", "sold + interval 1 month > due - interval 3 days"),
        _sums("zone", "hour(timezone('America/New_York', sold at time zone 'UTC'))"),
        _whole("elapsed", "max(epoch(due - sold))", "sum(month(age(due, sold)))"),
        _sums("date_sub", "date_sub('month', sold, due)"),
        _texts("strftime", "strftime(sold, '%d %b %Y %H:%M')"),
        _sums("strptime", "day(strptime(sold_text, '%Y-%m-%d %H:%M:%S'))"),
        _groups("dayname", ["dayname(sold) as named"], "count(*)"),
        _groups("month as text", ["strftime(sold, '%Y-%m') as named"], "count(*)"),
        _sums("make_date", "day(last_day(make_date(year(sold), month(sold), 1)))"),
        _filter("now", "sold < now() and due < current_date"),
        _whole("epoch", "avg(epoch(sold))", "max(epoch(to_timestamp(id)))"),
    ]


def _lists() -> list[Query]:
    def sums(name: str, *values: str) -> Query:
        return _sums(name, *values, table="baskets")

    heavy = "list_filter(parts, lambda p: p.mass > 30)"
    pairs = "list_count_if(combinations(items, 2), p -> p.a = p.b)"
    later = "list_transform(items, lambda x, i: len(list_filter(items[i + 1:], lambda y: x = y)))"
    return [
        sums("list index", "len(items)", "items[2]", "parts[-1].mass", "place.height"),
        sums("list reduce", "list_sum(items)", "list_max(items)", "list_avg(items)"),
        sums("list lambda", f"list_sum(list_transform({heavy}, lambda p: p.mass * p.grade))"),
        _filter(
            "list contains", "list_contains(tags, 'café') or list_contains(items, 7)", "baskets"
        ),
        sums("list search", "list_position(items, 3)", "len(list_distinct(items))"),
        sums("list join", "length(array_to_string(tags, ', '))", "list_reverse(items)[1]"),
        sums("list zip", "list_zip(items, tags)[2][1]", "items[list_grade_up(items)[1]]"),
        sums("list range", "list_sum(range(basket % 9))"),
        sums("list sort", "list_sort(items)[2]"),
        sums("list concat", "list_sum(flatten([list_concat(items, items[2:3]), [1, 2]]))"),
        _steps(
            "list pairs",
            {"limit": 2**20},
            _totals(f"sum({pairs})"),
            table="baskets",
            sql=f"select sum(list_sum({later})) as v0 from baskets where rowid < {2**20}",
        ),
    ]


def _analytics() -> list[Query]:
    def sql(name: str, text: str) -> Query:
        return Query(name, [{"sql": text}], [text])

    def window(name: str, call: str, frame: str = "order by id") -> Query:
        values = f"select {call} over (partition by store {frame}) as w from sales where id % 4 = 0"
        return sql(name, f"select sum(w) as v0 from ({values})")

    moving, store = "order by id rows 99 preceding", ["store"]
    sets = "select sum(quantity) as q, grouping(store, paid) as g from sales group by"
    # DuckDB tests every pair of an `or`.
    few = {"from": "products", "steps": [{"filter": "article < 50"}]}
    place = "row_number() over (partition by product order by weight, id)"
    wide = "pivot sales on store in (1 as a, 2 as b) using sum(quantity) group by product"
    wider = "pivot sales on product % 50 using sum(quantity), median(quantity) group by paid"
    narrow = "unpivot (select quantity, product, store from sales) on * into name k value v"
    return [
        window("window total", "sum(quantity)", ""),
        window("window rank", "dense_rank()", "order by weight"),
        window("window ntile", "ntile(10)"),
        window("window lag", "lag(quantity, 2, 0)"),
        window("window sum", "sum(price)", moving),
        window("window range", "max(weight)", "order by id range 5000 preceding"),
        window("window deviation", "stddev(weight)", moving),
        window("window median", "median(quantity)", moving),
        window("window distinct", "count(distinct product)", moving),
        window("window percent", "percent_rank()", "order by weight"),
        window("window last seen", "last_value(quantity ignore nulls)"),
        window("window nth", "nth_value(quantity, 3)", moving),
        window("window groups", "sum(quantity)", "order by due groups 3 preceding exclude ties"),
        window("window fill", "fill(weight)"),
        sql("qualify", f"select sum(quantity) as v0 from (from sales qualify {place} <= 3)"),
        sql("pivot", f"select sum(a) as v0, max(b) as v1 from ({wide})"),
        sql("pivot wide", f"from ({wider}) order by paid"),
        sql("json_each", "select sum(length(e.key)) as v0 from events, json_each(body) e"),
        sql("unpivot", f"select count(*) as n, sum(v) as v0 from ({narrow})"),
        sql("sample", "select count(*) > 0 as v0 from sales using sample 10% (bernoulli)"),
        sql(
            "cube", f"select count(*) as n, sum(q * g) as v0 from ({sets} cube(store, paid, city))"
        ),
        sql(
            "join as of",
            "select count(*) as n, sum(low) as v0 from sales asof join bands on weight >= low",
        ),
        _join("join either", few, "product = article or id = article", "semi"),
        _groups("regression", store, "corr(weight, quantity)", "regr_slope(weight, quantity)"),
        _groups("moments", store, "skewness(weight)", "kurtosis(quantity)"),
        _groups("first last", ["product"], "first(weight order by id)", "last(id order by id)"),
        _groups("mode", ["paid"], "mode(least(quantity, 150))"),
        _groups("discrete quantile", store, "quantile_disc(weight, 0.9)"),
        _groups("list", ["product"], "list_sum(list(quantity order by id)[1:3])"),
        _groups("best few", ["product"], "list_sum(max(quantity, 3))"),
        _groups("bit totals", store, "bit_or(quantity)", "bit_xor(product)"),
        _groups("product", ["product"], "product(1 + angle / 100)"),
        _groups("entropy", store, "entropy(quantity)"),
        _groups("mad", store, "mad(weight)"),
        _groups("string_agg", ["product"], "strlen(string_agg(city, ', ' order by id))"),
    ]


def cases(rows: int) -> list[Query]:
    steps = _rows(rows) + _groupings() + _joins() + _orders(rows) + _analytics()
    return steps + _numbers() + _text_functions() + _times() + _lists()
