"""Three servers on a local Dask cluster, against one server."""

import functools
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import distributed
import harness
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import sluice.cluster
from harness import sequence
from oracle import tables, tpch
from oracle.compare import difference, sorted_difference
from oracle.plans import Plans

SCALE = 0.01
NUMBERS = pa.table({"n": range(1000), "k": [n % 7 for n in range(1000)]})


@pytest.fixture(scope="module")
def dask(tmp_path_factory, effort):
    if effort.scale < 1:
        pytest.skip("needs --scale=1 or more")
    with (
        distributed.LocalCluster(
            n_workers=3,
            threads_per_worker=2,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address="127.0.0.1:0",
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as workers,
        distributed.Client(workers) as client,
    ):
        yield client


@pytest.fixture
def connect(dask, sluice_setup):
    dask.wait_for_workers(3, timeout=120)
    return lambda **options: sluice.cluster.connect(dask, sluice_setup.command(), **options)


@pytest.fixture
def db(connect):
    with connect() as cluster:
        yield cluster


def servers(dask):
    """The processes that each worker has started, by its address."""
    return {worker: psutil.Process(pid).children() for worker, pid in dask.run(os.getpid).items()}


def running_plans(dask):
    """How many each server has."""

    def count(dask_worker):
        (server,) = [p for name, p in dask_worker.plugins.items() if name.startswith("sluice-")]
        return len(server.client().plans())

    return dask.run(count).values()


wait_until = functools.partial(harness.wait_until, patience_s=60)


@pytest.fixture
def interruptible():
    """A shell starts a background job with SIGINT ignored, and Python leaves it so."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def interrupt_once_running(dask):
    wait_until(lambda: all(running_plans(dask)))
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_tpch_and_a_lost_worker(db, dask, start_server, tmp_path):
    tpch.generate(SCALE, tmp_path)
    server = start_server("--data", tmp_path)
    for name in tpch.TABLES:
        (db.shard if name in ("lineitem", "orders") else db.copy)(
            name, tmp_path / f"{name}.parquet"
        )
    db.put_view("returned", {"from": "lineitem", "steps": [{"filter": "l_returnflag = 'R'"}]})

    def check(name):
        plan, _ = tpch.query(name, SCALE, variant=1)
        assert sorted_difference(db.collect(plan), server.arrow(plan), plan) is None, name

    # oracle/parts/test_split.py has them all.
    for name in ("q01", "q04", "q10", "q14", "q16", "q17", "q21"):
        check(name)
    returned = db.table("returned").aggregate("count(*)")
    homes, count = db.homes(), returned.collect()
    assert len(set(homes)) == 3

    (orphan,) = servers(dask)[homes[0]]
    orphan.parent().send_signal(signal.SIGKILL)
    check("q01")
    assert set(homes) - set(db.homes()) == {homes[0]}
    assert returned.collect() == count
    assert has_ended(orphan)

    # Its replacement takes the shard over.
    dask.wait_for_workers(3, timeout=120)
    check("q03")
    assert len(set(db.homes())) == 3


def test_a_worker_that_dies_in_an_exchange(db, dask, tmp_path):
    db.shard("t", NUMBERS)
    total = db.sql("select sum(a.n) as n from t a join t b on a.n = 999 - b.n")
    assert [stage["to"] for stage in total.explain()["stages"]] == ["keys", "keys"]
    victim = servers(dask)[db.homes()[1]][0]
    # Stopped, it keeps its task waiting until the worker is killed.
    victim.suspend()
    threading.Timer(0.5, victim.parent().kill).start()
    assert total.collect().to_pylist() == [{"n": 499_500}]


def test_a_server_outlives_the_thread_that_started_it(db, dask):
    def restart_in_a_passing_thread(dask_worker):
        # As a task's thread ends after `distributed.secede()`.
        (server,) = [p for name, p in dask_worker.plugins.items() if name.startswith("sluice-")]
        server.client()
        server._process.kill()
        server._process.wait()
        thread = threading.Thread(target=server.client)
        thread.start()
        thread.join()
        with pytest.raises(subprocess.TimeoutExpired):
            server._process.wait(0.5)

    dask.run(restart_in_a_passing_thread)


def test_a_server_that_dies_is_started_again(db, dask):
    table = db.shard("t", NUMBERS)
    servers(dask)[db.homes()[2]][0].kill()
    assert table.collect() == NUMBERS


@pytest.mark.seeds(1)
def test_random_plans_merged_as_a_tree(connect, start_server, tmp_path, seed):
    dataset = tables.dataset(seed, [3000, 300, 40])
    tables.write(seed, dataset, tmp_path)
    server, plans, checked = start_server("--data", tmp_path), Plans(seed, dataset), 0
    with connect(shards=5, fan_in=2) as db:
        for name, table in dataset.items():
            (db.shard if name == "a" else db.copy)(name, table)
        while checked < 10:
            case = plans.case()
            split = server.post("/split", {"plan": case.plan, "sharded": ["a"]})
            if (
                split.status == 200
                and split.json["partials"]
                and server.plan(case.plan).status == 200
            ):
                found = difference(db.collect(case.plan), server.arrow(case.plan), case.ordered)
                assert found is None, case.plan
                checked += 1


def test_files_keep_their_order(db, tmp_path):
    for folder in ("parquet", "csv"):
        (tmp_path / folder).mkdir()
    for part, (start, stop) in {1: (0, 10), 2: (10, 800), 10: (800, 1000)}.items():
        pq.write_table(NUMBERS[start:stop], tmp_path / f"parquet/part-{part}.parquet", 100)
        pyarrow.csv.write_csv(NUMBERS[start:stop], tmp_path / f"csv/part-{part}.csv")
    assert db.shard("t", tmp_path / "parquet").collect() == NUMBERS
    assert db.shard("t", tmp_path / "csv").collect() == NUMBERS
    pq.write_table(NUMBERS[:1], tmp_path / "one.parquet")
    assert db.shard("t", tmp_path / "one.parquet").collect() == NUMBERS[:1]


def test_bad_data_leaves_the_table_as_it_was(db, tmp_path):
    table = db.shard("t", NUMBERS)
    files = [tmp_path / f"{n}.csv" for n in range(3)]
    for file, text in zip(files, ["x\n1\n", "x\n2\n", "x\n2.5\n"], strict=True):
        file.write_text(text)
    with pytest.raises(ValueError, match="Shards 0 and 2"):
        db.shard("t", files)
    with pytest.raises(ValueError, match="at least 3 files"):
        db.shard("t", files[0])
    with pytest.raises(FileNotFoundError):
        db.shard("t", [*files[:2], tmp_path / "missing.csv"])
    assert table.collect() == NUMBERS


def test_errors_and_their_ways_out(db):
    table = db.shard("t", NUMBERS)
    means = table.aggregate("avg(n) as mean", by="k")
    with pytest.raises(sluice.RequestError, match="rowid") as raised:
        db.sql("select rowid from t").collect()
    assert raised.value.code == "cannot_split"
    assert table.join(means, using="k").filter("n > mean").count() == 497
    above = table.join(db.copy("means", means), using="k").filter("n > mean")
    assert above.aggregate("count(*) as n").collect().to_pylist() == [{"n": 497}]
    with pytest.raises(sluice.RunError) as raised:
        table.aggregate("sum(n * 9223372036854775807)").collect()
    assert raised.value.pointer is None
    db.delete_table("means")
    with pytest.raises(sluice.NotFoundError):
        above.collect()


def test_parts_that_decide_the_plan_read_every_shard(db):
    db.shard("t", NUMBERS)
    db.copy("few", {"i": range(20)})
    pivot = db.sql("pivot (select n // 400 as part from t) on part using count(*)")
    assert pivot.collect().to_pylist() == [{"0": 400, "1": 400, "2": 200}]
    assert "is_part" not in pivot.explain()
    assert db.sql("from few limit (select max(n) // 100 from t)").collect().num_rows == 9


def test_a_mistake_in_a_plan_is_not_logged(db, dask):
    with pytest.raises(sluice.RequestError, match="not_logged"):
        db.shard("t", NUMBERS).select("not_logged").collect()
    assert "not_logged" not in str(dask.get_worker_logs())


def test_tables_that_the_cluster_could_not_keep_alike(dask, sluice_setup, tmp_path):
    pq.write_table(NUMBERS, tmp_path / "own.parquet")
    with sluice.cluster.connect(dask, sluice_setup.command("--data", tmp_path)) as db:
        table = db.shard("t", NUMBERS)
        with pytest.raises(sluice.NotFoundError, match="'own' is a server's own"):
            table.join("own", using="n", how="semi").collect()
        with pytest.raises(ValueError, match="extension"):
            db.shard("t.CSV", NUMBERS[:3])
        assert table.collect() == NUMBERS


@pytest.mark.usefixtures("interruptible")
def test_an_interrupt_stops_the_shards(db, dask):
    endless = sequence(2**40)
    steps = [
        {"join": {"columns": {"x": endless}}, "how": "cross"},
        {"aggregate": ["sum(sin(x + n))"]},
    ]
    table = db.shard("t", NUMBERS)
    plan = {"from": "t", "steps": steps}
    with ThreadPoolExecutor(1) as threads, pytest.raises(KeyboardInterrupt):
        threads.submit(interrupt_once_running, dask)
        db.collect(plan)
    wait_until(lambda: not any(running_plans(dask)))
    assert table.collect() == NUMBERS


def test_a_plan_sees_one_version_of_a_table(db):
    sums = db.shard("t", {"n": [0] * 30}).aggregate("min(n) = max(n) as whole")
    plan = {"with": {"a": sums.plan, "b": {"from": "t"}}, "outputs": ["b", "a"]}
    with ThreadPoolExecutor(2) as threads:
        answers = threads.map(db.collect_outputs, [plan] * 8)
        for version in (1, 2):
            db.shard("t", {"n": [version] * 30})
        assert [(a["a"]["whole"][0].as_py(), a["b"].num_rows) for a in answers] == [(True, 30)] * 8


def test_each_worker_takes_its_own_gpu_and_gives_it_back(dask, sluice_setup):
    # The CPU backend takes any number, so this needs no three GPUs.
    dask.wait_for_workers(3, timeout=120)
    with sluice.cluster.connect(dask, [*sluice_setup.command(), "--backend=cpu"], gpus_per_host=3):
        started = [server for (server,) in servers(dask).values()]
        assert sorted(server.cmdline()[-1] for server in started) == ["0", "1", "2"]
    assert all(map(has_ended, started))
    with pytest.raises(RuntimeError, match="`command`"):
        sluice.cluster.connect(dask, "/no/such/program")
