"""A query that only filters by strings answers before their dictionary is built."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from harness import wait_until
from table_files import parquet

ROWS = 400_000
FILTER = {"sql": "select count(*) from t where url like '%77%'"}
GROUP = {"sql": "select count(distinct url) from t where url like '%77%'"}


@pytest.fixture(scope="module")
def urls():
    generator = np.random.default_rng(1)
    numbers = pa.array(generator.integers(40_000, size=ROWS), mask=generator.random(ROWS) < 0.1)
    return pc.binary_join_element_wise("https://example.com/user/", numbers.cast(pa.string()), "")


def serve(start_server, urls, *flags):
    server = start_server("--backend", "cpu", *flags)
    server.put("/tables/t", parquet({"url": urls}, use_dictionary=False)).ok()
    return server


def matches(urls):
    return urls.filter(pc.match_substring(urls, "77"))


def reads_plain_strings(server, plan, want, urls):
    reply = server.plan(plan).ok().json
    assert reply["rows"] == [[want]]
    return reply["stats"]["to_device_bytes"] > urls.nbytes / 2


def column(server):
    return server.get("/tables/t").json["columns"][0]


def table_bytes(server):
    allocations = server.get("/memory").json["host"]["allocations"]
    return sum(each["size_bytes"] for each in allocations if each["kind"] in ("column", "scratch"))


def test_the_dictionary_follows_unasked_and_is_the_usual_one(start_server, urls):
    usual = serve(start_server, urls)
    assert not reads_plain_strings(usual, GROUP, len(matches(urls).unique()), urls)
    server = serve(start_server, urls)
    assert reads_plain_strings(server, FILTER, len(matches(urls)), urls)
    wait_until(lambda: "encoding" in column(server), 60)
    assert column(server) == column(usual) and column(server)["encoding"].startswith("dict")
    assert table_bytes(server) == column(server)["size_bytes"]


def test_the_next_query_and_the_next_start_have_the_dictionary(start_server, urls, tmp_path):
    want = len(matches(urls))
    server = serve(start_server, urls, "--store", tmp_path / "asked")
    assert [reads_plain_strings(server, FILTER, want, urls) for _ in range(2)] == [True, False]
    server = serve(start_server, urls, "--store", tmp_path / "stopped")
    assert reads_plain_strings(server, FILTER, want, urls)
    server.stop()
    server = start_server("--backend", "cpu", "--store", tmp_path / "stopped")
    assert not reads_plain_strings(server, FILTER, want, urls)


@pytest.mark.parametrize("budget", ["--host-memory", "--device-memory"])
def test_on_a_small_budget_the_dictionary_comes_first(start_server, urls, budget):
    server = serve(start_server, urls, budget, "64MiB")
    assert not reads_plain_strings(server, FILTER, len(matches(urls)), urls)


def test_queries_and_writes_that_race_with_the_dictionary(start_server, urls):
    server, found = start_server("--backend", "cpu"), matches(urls)
    rows, more = parquet({"url": urls}, use_dictionary=False), parquet({"url": ["other"]})
    wants = [(FILTER, len(found)), (FILTER, len(found)), (GROUP, len(found.unique()))]
    with ThreadPoolExecutor(len(wants)) as threads:
        for turn in range(6):
            server.put("/tables/t", rows).ok()
            asked = [(threads.submit(server.rows, plan), n) for plan, n in wants[: turn % 3 + 1]]
            if turn % 2:
                server.post("/tables/t", more).ok()
            assert all(task.result() == [[want]] for task, want in asked)
    server.delete("/tables/t").ok()
    wait_until(lambda: not table_bytes(server), 60)
