"""The client's side: which worker holds which shard, and a plan as Dask tasks."""

import asyncio
import concurrent.futures
import contextlib
import math
import operator
import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import distributed
import pyarrow as pa
from distributed.comm.core import CommClosedError

from sluice.client import CsvOption, Plan, only_output
from sluice.cluster.direct import Request, try_to_answer
from sluice.cluster.shards import READABLE, Source, divide, source_of
from sluice.cluster.worker import Answer, Message, Server, Tasks, to_serialize
from sluice.errors import (
    BusyError,
    NotFoundError,
    OutOfMemoryError,
    PlanTimeoutError,
    RunError,
    SluiceError,
    TransportError,
)
from sluice.plans import Start
from sluice.query import Query, sql_query
from sluice.statements import Params

T = TypeVar("T")

POLL_S = 0.25
WORKER_WAIT_S = 60
# How the loss of a worker or of its server shows.
LOSSES = (
    TransportError,
    BusyError,
    CommClosedError,
    TimeoutError,
    distributed.KilledWorker,
    concurrent.futures.CancelledError,
)


def connect(
    dask: distributed.Client,
    command: str | Sequence[str] = "sluice",
    *,
    gpus_per_host: int = 1,
    shards: int | None = None,
    fan_in: int = 8,
    retries: int = 3,
) -> "Cluster":
    """Starts a server beside each of `dask`'s workers, and beside those that join later.

    `command` is the server's path on the workers, or that and flags. A worker takes the GPU whose
    number ends its name, modulo `gpus_per_host`. `shards` defaults to the number of workers. One
    task merges at most `fan_in` results. Work that loses a worker is tried again `retries` times.
    """
    if gpus_per_host < 1 or fan_in < 2 or (shards is not None and shards < 1):
        raise ValueError("gpus_per_host and shards must be at least 1, and fan_in at least 2.")
    server = Server([command] if isinstance(command, str) else list(command), gpus_per_host)
    return Cluster(dask, server, shards, fan_in, retries)


@dataclass(frozen=True)
class _Table:
    sources: Sequence[Source]  # one for each shard, or one in all
    is_sharded: bool
    csv_options: Mapping[str, CsvOption]
    version: str = field(default_factory=lambda: uuid.uuid4().hex)

    def stored_name(self, name: str, shard: int) -> str:
        """The first shard has the table's own name, so that its server can split plans."""
        return f"{self.version}-{shard}" if self.is_sharded and shard else name


@dataclass(frozen=True)
class _Layout:
    tasks: Tasks
    workers: Collection[str]
    homes: Sequence[str]  # the worker of each shard
    tables: Mapping[str, _Table]


class Cluster:
    """Made by `connect`. Any thread may call."""

    def __init__(
        self,
        dask: distributed.Client,
        server: Server,
        shards: int | None,
        fan_in: int,
        retries: int,
    ) -> None:
        self._dask: Any = dask
        self._fan_in, self._retries = fan_in, retries
        self._plugin = server.name
        self._lock = threading.RLock()
        self._tables: dict[str, _Table] = {}
        self._views: dict[str, Plan] = {}
        self._layout: _Layout | None = None
        self._shard_count = shards or len(self._workers())
        self._dask.register_plugin(server, name=self._plugin)
        try:
            self._attempt(lambda _: None)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the servers, and removes their stores."""
        self._dask.unregister_worker_plugin(self._plugin)

    def shard(self, name: str, data: Any, **csv_options: CsvOption) -> Query:
        """Creates or replaces a table of which each worker holds a run of rows.

        `data` is a frame, a `Query`, or the path of a file or a folder, or a list of paths. It is
        kept, so that a lost shard can be loaded again: files must stay as they are, where the
        client and each worker can read them.
        """
        sources = divide(_source_of(data), self._shard_count)
        return self._set_table(name, _Table(sources, True, csv_options))

    def copy(self, name: str, data: Any, **csv_options: CsvOption) -> Query:
        """The same for a table of which each worker holds all."""
        return self._set_table(name, _Table([_source_of(data)], False, csv_options))

    def table(self, name: str) -> Query:
        """A query that starts from a table or a view."""
        return Query(self, Start(name))

    def sql(self, text: str, params: Params | None = None, **tables: Query) -> Query:
        """As one server's."""
        return sql_query(self, text, params, tables)

    def delete_table(self, name: str) -> None:
        self._forget(self._tables, name)

    def put_view(self, name: str, plan: Plan) -> Any:
        with self._lock:
            view = self._attempt(
                lambda layout: self._ask(
                    layout, Server.do, Tasks.put_view, layout.tasks, name, plan
                )
            )
            self._views[name] = view["plan"]
        return view

    def delete_view(self, name: str) -> None:
        self._forget(self._views, name)

    def homes(self) -> list[str]:
        """The address of the worker that holds each shard."""
        return self._attempt(lambda layout: list(layout.homes))

    def explain(self, plan: Plan) -> Any:
        """The plans for the shards and the merge."""
        return self._attempt(lambda layout: self._run(layout, plan, explains=True))

    def collect(self, plan: Plan) -> pa.Table:
        return next(iter(self.collect_outputs(only_output(plan)).values()))

    def collect_outputs(self, plan: Plan) -> dict[str, pa.Table]:
        outputs: dict[str, pa.Table] = self._attempt(lambda layout: self._run(layout, plan))
        return outputs

    def batches(self, plan: Plan) -> Iterator[pa.RecordBatch]:
        """Unlike one server's, this holds the whole result."""
        yield from self.collect(plan).to_batches()

    def _request(self, layout: _Layout, plan: Plan) -> Request:
        tables = layout.tables.items()
        return Request(
            replace(layout.tasks, run_id=uuid.uuid4().hex),
            plan,
            [name for name, table in tables if table.is_sharded],
            layout.homes,
            [
                {name: table.stored_name(name, shard) for name, table in tables}
                for shard in range(len(layout.homes))
            ],
            self._fan_in,
        )

    def _run(self, layout: _Layout, plan: Plan, explains: bool = False) -> Any:
        """The result, or the split plan. The parts that decide what the plan is run first."""
        request = self._request(layout, plan)
        own = replace(layout, tasks=request.tasks)
        try:
            while True:
                split, result = self._ask(layout, try_to_answer, request, explains)
                if result or (explains and "is_part" not in split):
                    return result or _checked(request, split)
                result = self._run_parts(own, request, _checked(request, split))
                if "is_part" not in split:
                    return result
                request = request.after_part(result)
        except (KeyboardInterrupt, RunError, PlanTimeoutError, OutOfMemoryError):
            # Dask does not stop a task that has started.
            self._dask.run(request.tasks.cancel, on_error="ignore")
            raise

    def _run_parts(self, layout: _Layout, request: Request, split: Any) -> Any:
        tasks, reads = layout.tasks, split.get("reads", {"shard": [], "merge": []})
        stored = [request.tables(split, shard) for shard in range(len(layout.homes))]
        sent: dict[str, list[list[Any]]] = {}  # for each stage, the parcels of each shard

        def parcels(names: Sequence[str], shard: int) -> list[Any]:
            return [parcel for name in names for parcel in sent.get(name, [[]])[shard]]

        for stage in split.get("stages", ()):
            senders = range(len(stored) if stage["on"] == "shards" else 1)
            inputs = [(stored[shard], parcels(stage["reads"], shard)) for shard in senders]
            sent[stage["name"]] = self._send(layout, stage, inputs)
        results = []
        for shard, home in enumerate(layout.homes if split["partials"] else ()):
            arguments = (stored[shard], split["partials"], *parcels(reads["shard"], shard))
            results.append((home, self._submit(home, tasks.run, split["shard"], *arguments)))
        while len(results) > self._fan_in:
            runs = [results[n : n + self._fan_in] for n in range(0, len(results), self._fan_in)]
            results = [self._combine(tasks, split, run) for run in runs]
        futures = [*(future for _, future in results), *parcels(reads["merge"], 0)]
        arguments = (split["merge"], {}, request.outputs(split), *futures)
        merge = self._submit(layout.homes[0], _answer, tasks.run, *arguments)
        return self._results([merge], layout.workers)[0].result()

    def _send(
        self, layout: _Layout, stage: Any, inputs: Sequence[tuple[Mapping[str, str], list[Any]]]
    ) -> list[list[Any]]:
        """Runs a stage on the first shards, and gives the parcels that go to each shard."""
        tasks, count = layout.tasks, len(layout.homes)
        received: list[list[Any]] = [[] for _ in range(count)]
        for home, (stored, parcels) in zip(layout.homes, inputs, strict=False):
            if stage["to"] == "keys":
                rows = self._submit(home, tasks.deal, stage, stored, count, *parcels)
                own = [self._submit(home, operator.getitem, rows, n) for n in range(count)]
            else:
                rows = self._submit(
                    home, tasks.run, stage["plan"], stored, [stage["name"]], *parcels
                )
                own = [rows] * count
            for shard, parcel in enumerate(own):
                received[shard].append(parcel)
        return received

    def _combine(self, tasks: Tasks, split: Any, run: Sequence[tuple[str, Any]]) -> tuple[str, Any]:
        home, futures = run[0][0], [future for _, future in run]
        if len(run) == 1:
            return run[0]
        return home, self._submit(
            home, tasks.run, split["combine"], {}, split["partials"], *futures
        )

    def _ask(self, layout: _Layout, function: Callable[..., Any], *arguments: Any) -> Any:
        """Sends a message to where the first shard and the views are."""
        message = {"op": self._plugin, "message": to_serialize(Message(function, arguments))}
        answer = self._wait(
            lambda: self._dask.scheduler.proxy(msg=message, worker=layout.homes[0]), layout.workers
        )
        return answer.result()

    def _submit(self, worker: str, task: Callable[..., Any], *arguments: Any) -> Any:
        # Dask would search plain containers for futures and keys of its own.
        wrapped = [a if isinstance(a, distributed.Future) else _Opaque(a) for a in arguments]
        key = f"sluice-{task.__name__}-{uuid.uuid4().hex}"
        return self._dask.submit(_call, _Opaque(task), *wrapped, key=key, workers=[worker])

    def _results(self, futures: Sequence[Any], workers: Collection[str]) -> list[Any]:
        try:
            return list(self._wait(lambda: self._dask.gather(futures, asynchronous=True), workers))
        except BaseException:
            self._dask.cancel([future for future in futures if not future.done()])
            raise

    def _wait(self, start: Callable[[], Awaitable[Any]], workers: Collection[str]) -> Any:
        """Work is tied to its worker, so Dask would wait for a lost one for ever."""

        async def work() -> Any:
            return await start()

        # Not with a timeout, which would also cut the transfer of a large result short.
        result = asyncio.run_coroutine_threadsafe(work(), self._dask.loop.asyncio_loop)
        try:
            while concurrent.futures.wait([result], POLL_S).not_done:
                if lost := set(workers) - self._dask.nthreads().keys():
                    detail = f"The worker {min(lost)} was lost. Dask's log may say why."
                    raise TransportError({"detail": detail})
            return result.result()
        finally:
            result.cancel()

    def _attempt(self, work: Callable[[_Layout], T]) -> T:
        """Does `work` on one layout from start to end, and again if a worker is lost."""
        losses = 0
        while True:
            layout = None
            try:
                layout = self._current_layout()
                result = work(layout)
                if layout is self._layout:
                    return result
            except Exception as error:
                with self._lock:
                    if layout and layout is not self._layout:
                        continue
                    if not isinstance(error, LOSSES) or losses == self._retries:
                        raise
                    self._layout = None
                time.sleep(POLL_S * 2**losses)
                losses += 1

    def _workers(self) -> list[str]:
        if not (workers := self._dask.nthreads()):
            self._dask.wait_for_workers(1, timeout=WORKER_WAIT_S)
        return sorted(workers or self._dask.nthreads())

    def _current_layout(self) -> _Layout:
        with self._lock:
            workers = self._workers()
            if not self._layout or self._layout.workers != workers:
                self._layout = None
                self._layout = self._arrange(workers)
            return self._layout

    def _arrange(self, workers: list[str]) -> _Layout:
        """Asks each worker what it has, gives it what it lacks, and lets it drop the rest."""
        tasks = Tasks(self._plugin, uuid.uuid4().hex)
        held = self._results([self._submit(worker, tasks.inventory) for worker in workers], workers)
        homes = _homes(self._shard_count, {w: h.shards for w, h in zip(workers, held, strict=True)})
        loads, arrangements = [], []
        for worker, inventory in zip(workers, held, strict=True):
            shards, versions = [n for n, home in enumerate(homes) if home == worker], {}
            for name, table in self._tables.items():
                for shard in shards if table.is_sharded else [0]:
                    stored = table.stored_name(name, shard)
                    versions[stored] = table.version
                    if inventory.versions.get(stored) != table.version:
                        loads.append(self._load(tasks, worker, stored, table, shard))
            arrangements.append((worker, shards, versions, self._views if 0 in shards else {}))
        self._finish(loads, workers)
        futures = [self._submit(worker, tasks.arrange, *rest) for worker, *rest in arrangements]
        columns = {k: v for found in self._finish(futures, workers) for k, v in found.items()}
        self._check_columns(columns)
        return _Layout(tasks, workers, homes, dict(self._tables))

    def _load(self, tasks: Tasks, worker: str, name: str, table: _Table, shard: int) -> Any:
        source = table.sources[shard]
        if not isinstance(source, list):
            source = self._dask.scatter(source, workers=[worker], hash=False)
        return self._submit(worker, tasks.load, name, table.version, source, table.csv_options)

    def _finish(self, futures: Sequence[Any], workers: Collection[str]) -> list[Any]:
        """Waits even after a failure, so that no change is still under way when the next begins."""
        for future in futures:
            with contextlib.suppress(Exception):
                self._results([future], workers)
        return self._results(futures, workers)

    def _check_columns(self, columns: Mapping[str, list[tuple[str, str]]]) -> None:
        for name, table in self._tables.items():
            for shard in range(len(table.sources)):
                own = columns[table.stored_name(name, shard)]
                if differing := sorted(set(own) ^ set(columns[name])):
                    raise ValueError(
                        f"Shards 0 and {shard} of {name!r} differ in the columns {differing}. Give "
                        "all its files the same columns and types; for CSV, pass `types`."
                    )

    def _set_table(self, name: str, table: _Table) -> Query:
        if name.lower().endswith(READABLE):
            # A server would drop it, and so replace another table than the one that is recorded.
            raise ValueError(f"The name {name!r} ends in a file's extension. Leave that out.")
        with self._lock:
            before = dict(self._tables)
            self._tables, self._layout = before | {name: table}, None
            try:
                self._attempt(lambda _: None)
            except BaseException:
                # The next use loads again whatever was replaced.
                self._tables, self._layout = before, None
                raise
        return self.table(name)

    def _forget(self, named: dict[str, Any], name: str) -> None:
        with self._lock:
            if named.pop(name, None) is None:
                detail = f"The cluster has nothing of that kind named {name!r}."
                raise NotFoundError({"status": 404, "code": "unknown_table", "detail": detail})
            self._layout = None
            self._attempt(lambda _: None)


@dataclass(frozen=True)
class _Opaque:
    value: Any


def _call(task: _Opaque, *arguments: Any) -> Any:
    return task.value(*(a.value if isinstance(a, _Opaque) else a for a in arguments))


def _answer(task: Callable[..., Any], *arguments: Any) -> Answer:
    try:
        return Answer(task(*arguments))
    except SluiceError as error:
        return Answer(error=error)


def _checked(request: Request, split: Any) -> Any:
    if unknown := request.unknown_tables(split):
        detail = (
            f"The table {min(unknown)!r} is a server's own, so the others may not have the "
            "same rows. Give it to the cluster under another name, with `copy`."
        )
        raise NotFoundError({"status": 404, "code": "unknown_table", "detail": detail})
    return split


def _source_of(data: Any) -> Source:
    return source_of(data.collect() if isinstance(data, Query) else data)


def _homes(shard_count: int, held: Mapping[str, Collection[int]]) -> list[str]:
    """A shard stays where it is, unless its worker would have more than its share."""
    share = math.ceil(shard_count / len(held))
    homes = {shard: worker for worker, shards in held.items() for shard in sorted(shards)[:share]}
    for shard in range(shard_count):
        if shard not in homes:
            homes[shard] = min(held, key=list(homes.values()).count)
    return [homes[shard] for shard in range(shard_count)]
