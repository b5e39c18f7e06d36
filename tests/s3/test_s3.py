"""--data s3://, against a real server."""

import datetime as dt
import gzip
import itertools
import os
import random
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pytest
from object_store import BUCKET, KEY, SECRET, Relay, seaweed, variables
from table_files import arrow, count_and_sum, names, parquet, read

ROWS = 200_000
TOKEN = "session-token-0123456789"
SEEN_WITHIN_S = 10


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("s3")) as started:
        yield started


@pytest.fixture
def relay(store):
    with Relay(store[0]) as started:
        yield started


@pytest.fixture
def prefix(tmp_path):
    return f"{BUCKET}/{tmp_path.name}"


@pytest.fixture
def put(store, prefix):
    def write(name, content):
        with store[1].open_output_stream(f"{prefix}/{name}", compression=None) as stream:
            stream.write(content)

    return write


@pytest.fixture
def start(start_server, relay, prefix):
    return lambda *flags: start_server(
        "--data", f"s3://{prefix}", *flags, env=variables(relay.port)
    )


def wide(first=0):
    """The same size for any `first`."""
    noise = [random.Random(1).randbytes(8 * ROWS)] * 3
    columns = {"x": range(first, first + ROWS), "y": range(first, first + ROWS)}
    columns |= {f"n{i}": memoryview(each).cast("q").tolist() for i, each in enumerate(noise)}
    return parquet(columns, row_group_size=20_000, compression="none", use_dictionary=False)


def total(first=0):
    return [ROWS, sum(range(first, first + ROWS))]


def eventually(check):
    deadline = time.monotonic() + SEEN_WITHIN_S
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def refusal(status, code, message=""):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return f"HTTP/1.1 {status} No\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def test_a_prefix_is_a_folder(start, put):
    put("one é+%.parquet", parquet({"x": [1]}))
    put("all/k=2/part-10.csv.gz", gzip.compress(b"x\n3\n"))
    put("all/k=2/part-2.arrow", arrow({"x": [2]}))
    put("all/k=1/a.parquet", parquet({"x": [1]}))
    put("all/k=3/a.jsonl", b'{"x": 4}')
    for name in (
        "all/_SUCCESS",
        "all/_tmp/a.csv",
        "all/.a.csv",
        "all/notes.txt",
        "_b.csv",
        "c.txt",
    ):
        put(name, b"x\n9\n")
    server = start()
    assert names(server) == ["all", "one é+%"]
    assert read(server, "one é+%") == [[1]]
    assert read(server, "all") == [[1, 1], [2, 2], [3, 2], [4, 3]]
    (warning,) = server.get("/tables/all").ok().json["detected"]["warnings"]
    assert "notes.txt" in warning
    server.put("/tables/all", parquet({"x": [1]})).problem(409, "conflict")


def test_only_needed_columns_are_fetched_and_only_once(start, put, relay, tmp_path):
    put("t.parquet", wide())
    server = start("--store", tmp_path / "store")
    assert count_and_sum(server, "t") == total()
    assert 8 * ROWS < relay.fetched_bytes() < 8 * ROWS * 1.1
    server.stop()
    relay.requests.clear()
    server = start("--store", tmp_path / "store")
    assert count_and_sum(server, "t") == total()
    assert relay.fetched_bytes() < 100_000


@pytest.mark.parametrize(
    ("steps", "values", "groups"),
    [
        ([{"filter": "x between 39999 and 40000"}], [39_999, 40_000], 2),
        ([{"filter": "x in (5, 199999) or 60000 = x"}], [5, 60_000, 199_999], 3),
        ([{"offset": 59_999, "limit": 2}], [59_999, 60_000], 2),
        ([{"filter": "x < 0"}], [], 0),
    ],
)
def test_only_needed_row_groups_are_fetched(start, put, relay, steps, values, groups):
    put("t.parquet", wide())
    server = start()
    server.get("/tables/t").ok()
    relay.requests.clear()
    for _ in range(2):
        plan = {"from": "t", "steps": [*steps, {"select": ["x"]}]}
        assert server.rows(plan) == [[value] for value in values]
    assert relay.fetched_bytes() // (8 * 20_000) == groups


@pytest.mark.seeds(2)
def test_row_groups_that_are_left_out_change_no_answer(start, start_server, put, tmp_path, seed):
    generator = random.Random(seed)
    for key in range(6):
        x = sorted(generator.sample(range(key * 100 - 300, key * 100 - 150), 60))
        columns = {
            "x": pa.array([None if n % 7 == 0 else n for n in x], "int32" if key else "int16"),
            "u": pa.array([n % 2**32 for n in x], "uint32"),
            "s": [f"{'é' if n % 2 else 'a'}{n:04}" if n > 0 else f"b{-n}" for n in x],
            "d": pa.array(x, pa.date32()),
            "t": pa.array([n * 43_200_000 for n in x], pa.timestamp("ms")),
            "m": pa.array([Decimal(n) / 4 for n in x], pa.decimal128(9, 2)),
        }
        name = f"t/k={key}/w=w{key % 3}/a.parquet"
        body = parquet(columns, row_group_size=10, store_decimal_as_integer=True)
        put(name, body)
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(body)

    def test():
        n = generator.randrange(-320, 370)
        day = f"'{dt.date(1970, 1, 1) + dt.timedelta(n)}'"
        tests = [("x", n), ("x", n + 0.5), ("u", abs(n)), ("s", f"'a{n:04}'"), ("m", n / 8)]
        tests += [("d", day), ("t", f"date {day}"), ("d", f"timestamp {day[:-1]} 12:00:00'")]
        sides = generator.sample(generator.choice([*tests, ("k", n % 7), ("w", f"'w{n % 4}'")]), 2)
        return f"{sides[0]} {generator.choice(['=', '=', '<', '<=', '>', '>=', '<>'])} {sides[1]}"

    local = start_server("--data", tmp_path)
    for _ in range(20):
        server = start()
        for _ in range(4):
            condition = generator.choice(["{}", "{} and {}", "{} or {}", "not {}"]).format(
                test(), test()
            )
            steps = [{"filter": condition}, {"offset": generator.randrange(30)}]
            steps = generator.sample(
                [*steps, {"limit": generator.randrange(200)}], generator.randint(1, 3)
            )
            plan = {"from": "t", "steps": steps}
            assert server.rows(plan) == local.rows(plan), plan
        server.stop()


def test_a_split_plan_counts_rows_in_the_whole_table(start, put):
    put("t.parquet", parquet({"x": range(1000)}, row_group_size=10))
    put("u.parquet", parquet({"y": range(1000)}))
    plan = {"sql": "select y from u, (from t limit 2 offset 505) where x = y"}
    split = start().post("/split", {"plan": plan, "sharded": ["u"]}).ok().json
    assert start().arrow(split["shard"])[0].to_pylist() == [505, 506]


def test_ranges_are_fetched_at_the_same_time(start, put, relay):
    put("t.parquet", wide())
    server, waiting = start("--threads", 1), []

    def hold(request):
        if request.size_bytes > 100_000:
            waiting.append(request)
            eventually(lambda: len(waiting) >= 10)

    relay.spoil = hold
    assert count_and_sum(server, "t") == total()
    assert len(waiting) == 10


def test_a_first_query_asks_for_the_footer_and_then_for_the_columns(start, put, relay):
    put("t.parquet", wide())
    server = start()
    eventually(lambda: relay.requests[-1].method == "HEAD")  # for the tag, before any query
    relay.requests.clear()
    assert count_and_sum(server, "t") == total()
    methods = [request.method for request in relay.requests]
    first = next(i for i, request in enumerate(relay.requests) if request.size_bytes)
    assert methods[first:] == ["GET"] * 11 + ["HEAD"]


@pytest.mark.parametrize("name", ["t.parquet", "t/a.parquet"])
def test_a_table_is_looked_at_while_the_names_are_listed(start, put, relay, name):
    put(name, parquet({"x": [1]}))
    server = start()
    time.sleep(1.1)  # until the names are due again
    relay.requests.clear()
    together = threading.Barrier(2, timeout=5)

    def meet(request):
        if any(request is each for each in relay.requests[:2]):
            together.wait()

    relay.spoil = meet
    assert read(server, "t") == [[1]]
    assert not together.broken


def test_hundreds_of_footers_are_fetched_at_once(start, put, relay):
    count, body = 200, parquet({"x": [1]})
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: put(f"t/{n}.parquet", body), range(count)))
    server, together = start(), threading.Barrier(count, timeout=8)

    def meet(request):
        if request.size_bytes:
            together.wait()

    relay.spoil = meet
    server.get("/tables/t").ok()
    assert not together.broken
    assert sum(request.size_bytes > 0 for request in relay.requests) == count


def test_one_listing_looks_again_at_all_single_objects(start, put, relay):
    for name in "abc":
        put(f"{name}.parquet", parquet({"x": [1]}))
    server, plan = start(), {"sql": "from a natural join b natural join c"}

    def only_lists():
        relay.requests.clear()
        assert server.rows(plan) == [[1]]
        return [request.method for request in relay.requests] == ["GET"]

    eventually(only_lists)


def test_a_listing_of_several_pages(start, put):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: put(f"t/part-{n}.parquet", parquet({"x": [n]})), range(1100)))
    assert read(start(), "t") == [[n] for n in range(1100)]


def test_changes_are_seen_even_within_one_second(start, put, store, prefix):
    put("t.csv", b"x\n0\n")
    server = start()
    for value in (1, 2, 3):
        read(server, "t")
        put("t.csv", b"x\n%d\n" % value)
        eventually(lambda value=value: read(server, "t") == [[value]])
    put("u.csv", b"x\n1\n")
    store[1].delete_file(f"{prefix}/t.csv")
    eventually(lambda: names(server) == ["u"])


def test_a_prefix_ends_with_its_last_object(start, put, store, prefix):
    put("t.csv", b"x\n0\n")
    server = start()
    assert read(server, "t") == [[0]]
    store[1].delete_dir(prefix)
    eventually(lambda: server.plan({"from": "t"}).status == 404)
    assert names(server) == []
    with pytest.raises(Exception, match="There is no object below"):
        start()


@pytest.mark.parametrize("name", ["t.csv", "t/a.csv"])
def test_loaded_columns_are_not_served_once_access_is_denied(start, put, relay, name):
    put(name, b"x\n0\n")
    server = start()
    assert read(server, "t") == [[0]]
    relay.spoil = lambda _: refusal(403, "AccessDenied")
    eventually(lambda: "ACCESS_DENIED" in server.plan({"from": "t"}).text)
    relay.spoil = lambda _: None
    eventually(lambda: server.plan({"from": "t"}).json.get("rows") == [[0]])


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_table_opens_once_access_is_granted(start, put, relay, name):
    put(name, b"x\n" + b"0\n" * 500 if name == "t.csv" else parquet({"x": [0] * 500}))
    server = start()
    relay.spoil = lambda request: refusal(403, "AccessDenied") if request.size_bytes else None
    assert "ACCESS_DENIED" in server.plan({"from": "t"}).text
    relay.spoil = lambda _: None
    assert count_and_sum(server, "t") == [500, 0]


@pytest.mark.parametrize("before", [5, 9], ids=["a middle request", "the last request"])
def test_an_object_that_changes_while_it_is_read(start, put, relay, before):
    put("t.parquet", wide())
    server, other, count = start(), wide(5), itertools.count()

    def overwrite(request):
        if request.size_bytes > 100_000 and next(count) == before:
            put("t.parquet", other)

    relay.spoil = overwrite
    plan = {"from": "t", "steps": [{"aggregate": ["count(*) as n", "sum(x) as total"]}]}
    server.plan(plan).problem(409, "conflict")
    eventually(lambda: server.plan(plan).json.get("rows") == [total(5)])


def overwrite_before_the_first_range(relay, put, content):
    count = itertools.count()
    relay.spoil = lambda request: (
        put("t.parquet", content) if request.size_bytes and next(count) == 0 else None
    )


def test_a_later_footer_is_not_used_with_cached_columns(start, put, relay, tmp_path):
    put("t.parquet", wide())
    server = start("--store", tmp_path / "store")
    assert count_and_sum(server, "t") == total()
    server.stop()
    overwrite_before_the_first_range(relay, put, wide(5))
    server = start("--store", tmp_path / "store")
    plan = {"from": "t", "steps": [{"aggregate": ["count(*) as n", "sum(x) as total"]}]}
    server.plan(plan).problem(409, "conflict")
    eventually(lambda: server.plan(plan).json.get("rows") == [total(5)])


@pytest.mark.parametrize("is_whole", [True, False], ids=["in two requests", "misplaced"])
def test_a_footer_that_may_be_mixed_is_checked_at_once(start, put, relay, is_whole):
    def long_footer(first):
        return parquet({"x": range(first, first + 1000)}, row_group_size=1, compression="none")

    put("t.parquet", long_footer(0))
    overwrite_before_the_first_range(relay, put, long_footer(5) if is_whole else wide())
    start().plan({"sql": "select count(*) from t"}).problem(409, "conflict")


@pytest.mark.parametrize("fault", [refusal(503, "SlowDown"), 1000], ids=["throttled", "cut"])
def test_faults_are_retried_and_then_named(start, put, relay, fault):
    put("t.parquet", wide())
    server, count = start(), itertools.count()
    relay.spoil = lambda request: (
        fault if request.size_bytes > 9999 and next(count) % 2 == 0 else None
    )
    assert count_and_sum(server, "t") == total()
    relay.spoil = lambda request: fault if request.size_bytes else None
    plan = {"from": "t", "steps": [{"aggregate": ["sum(y) as total"]}]}
    assert "t.parquet" in server.plan(plan).problem(503, "busy")["detail"]
    relay.spoil = lambda _: None
    assert count_and_sum(server, "t", "y") == total()


def test_a_timeout_ends_the_wait_for_a_silent_store(start, put, relay):
    put("t.parquet", wide())
    server = start()
    relay.spoil = lambda request: time.sleep(1.5) if request.size_bytes > 100_000 else None
    server.plan({"from": "t"}, timeout_ms=500).problem(504, "timeout")


def test_https_needs_a_trusted_certificate(start_server, put, store, prefix, tmp_path):
    put("t.parquet", parquet({"x": [1]}))
    certificate = tmp_path / "certificate.pem"
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=s3 -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*command.split(), "-keyout", tmp_path / "key", "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, tmp_path / "key")
    with Relay(store[0], tls=context) as relay:
        env = {
            name: value.replace("http:", "https:") for name, value in variables(relay.port).items()
        }
        server = start_server(
            "--data", f"s3://{prefix}", env=env | {"AWS_CA_BUNDLE": str(certificate)}
        )
        assert read(server, "t") == [[1]]
        with pytest.raises(Exception, match="certificate"):
            start_server("--data", f"s3://{prefix}", env=env)


def test_no_secret_is_repeated(start, put, relay, sluice_setup, prefix, tmp_path):
    put("t.parquet", wide())
    server = start()
    relay.spoil = lambda _: refusal(403, "SignatureDoesNotMatch", f"{KEY} {SECRET} {TOKEN}")
    said = [server.plan({"from": "t"}).problem(400, "invalid_file")["detail"]]
    said += [server.get("/tables").text, server.log]
    for url in (f"s3://{prefix}", f"s3://{KEY}:{SECRET}@{prefix}"):
        command = sluice_setup.command(
            "--listen", "127.0.0.1:0", "--store", tmp_path / "s", "--data", url
        )
        env = os.environ | variables(relay.port) | {"AWS_SESSION_TOKEN": TOKEN}
        ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
        assert ended.returncode == 1 and "AWS" in ended.stderr
        said.append(ended.stdout + ended.stderr)
    assert not any(secret in text for text in said for secret in (KEY, SECRET, TOKEN))
    relay.spoil = lambda _: None
    eventually(lambda: server.plan({"from": "t", "steps": [{"limit": 1}]}).status == 200)
