"""What runs on a Dask worker: its own server, and the tasks that use it."""

import asyncio
import contextlib
import os
import re
import secrets
import shutil
import subprocess
import tempfile
import threading
import uuid
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import distributed
from distributed.protocol.serialize import Serialize

from sluice.client import Client, Plan, connect
from sluice.cluster.parcels import Parcel, as_inline, dealt, joined
from sluice.cluster.shards import Source, bodies
from sluice.errors import NotFoundError, SluiceError, TransportError

HOST_MEMORY_PERCENT = 80
MOST_CALLS = 64  # that one worker does at once, besides its tasks
to_serialize: Callable[[Any], Any] = Serialize


@dataclass(frozen=True)
class Message:
    """Asks a worker for `function(its server, *arguments)`, with no task."""

    function: Callable[..., Awaitable[Any]]
    arguments: Sequence[Any]


@dataclass(frozen=True)
class Answer:
    """If a worker raised a plan's mistake, Dask would also log it, with a traceback."""

    value: Any = None
    error: Exception | None = None

    def result(self) -> Any:
        if self.error:
            raise self.error
        return self.value


@dataclass
class Inventory:
    """What a worker's server has been given."""

    layout: str | None = None  # the arrangement of the cluster that it is ready for
    shards: Collection[int] = ()
    versions: dict[str, str] = field(default_factory=dict)  # by table


class Server(distributed.WorkerPlugin):
    """Starts when first needed, and again on the same store if it has exited."""

    def __init__(self, command: Sequence[str], gpus_per_host: int) -> None:
        self._command, self._gpus_per_host = command, gpus_per_host
        self.name = f"sluice-{uuid.uuid4().hex}"

    def setup(self, worker: distributed.Worker) -> None:
        worker.handlers[self.name] = self._receive
        self._worker: Any = worker
        self._callers = ThreadPoolExecutor(MOST_CALLS, "sluice-call")
        self.inventory = Inventory()
        self._worker_name = str(worker.name)
        self._store = tempfile.mkdtemp(prefix="sluice-", dir=worker.local_directory)
        self._lock = threading.Lock()
        # The server is killed when the thread that started it ends, and a task's thread may.
        self._parent = ThreadPoolExecutor(1, "sluice-server")
        self._process: subprocess.Popen[str] | None = None

    def teardown(self, worker: distributed.Worker) -> None:
        if self._process:
            self._process.terminate()
            self._process.communicate()
        del worker.handlers[self.name]
        self._callers.shutdown(wait=False)
        self._parent.shutdown()
        shutil.rmtree(self._store, ignore_errors=True)

    def client(self) -> Client:
        with self._lock:
            if not self._process or self._process.poll() is not None:
                self._client = self._parent.submit(self._start).result()
            return self._client

    def cancel(self, run: str) -> None:
        if self._process:
            for plan in self._client.plans():
                if plan["id"].startswith(run):
                    with contextlib.suppress(NotFoundError):  # it has just ended
                        self._client.cancel(plan["id"])

    async def do(self, task: Callable[..., Any], tasks: "Tasks", *arguments: Any) -> Any:
        """Calls a method of `tasks`, but not as a task."""
        own = replace(tasks, server=self)
        return await asyncio.wrap_future(self._callers.submit(task, own, *arguments))

    async def send(self, worker: str, message: Message) -> Any:
        if worker == self._worker.address:
            return await message.function(self, *message.arguments)
        answer = await getattr(self._worker.rpc(worker), self.name)(message=to_serialize(message))
        return answer.result()

    async def _receive(self, message: Message) -> Any:
        try:
            return to_serialize(Answer(await message.function(self, *message.arguments)))
        except Exception as error:
            return to_serialize(Answer(error=error))

    def _device(self) -> int:
        if self._gpus_per_host == 1:
            return 0
        if number := re.search(r"(?:^|-)(\d+)$", self._worker_name):
            return int(number[1]) % self._gpus_per_host
        raise ValueError(
            f"The worker {self._worker_name} has no number to pick a GPU by. Start a host's "
            f"workers with --name HOST --nworkers {self._gpus_per_host}."
        )

    def _start(self) -> Client:
        token = secrets.token_hex()
        share = {"SLUICE_HOST_MEMORY": f"{HOST_MEMORY_PERCENT // self._gpus_per_host}%"}
        flags = ["--listen", "127.0.0.1:0", "--store", self._store, "--device", str(self._device())]
        self._process = process = subprocess.Popen(
            # A worker that is killed must not leave its GPU taken.
            ["setpriv", "--pdeathsig", "KILL", *self._command, *flags],
            env=share | os.environ | {"SLUICE_TOKEN": token},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
        for line in process.stdout or ():
            if line.startswith("listening on "):
                return connect(line.split()[-1], token=token, progress=False)
        raise RuntimeError(
            f"{self._command[0]} exited with status {process.wait()} on the worker "
            f"{self._worker_name}, whose log says why. Give the server's path as `command`."
        )


@dataclass(frozen=True)
class Tasks:
    """Each method is a task for the worker that runs it."""

    plugin: str
    layout: str
    run_id: str = ""  # starts the id of each plan that they run
    server: Server | None = None  # where there is no task, by which to find the worker

    async def cancel(self, dask_worker: distributed.Worker) -> None:
        """For Client.run, since a task would queue behind those that it is to stop."""
        server = dask_worker.plugins.get(self.plugin)
        if isinstance(server, Server):
            await asyncio.to_thread(server.cancel, self.run_id)

    def inventory(self) -> Inventory:
        self._server().client()
        return self._server().inventory

    def load(self, name: str, version: str, source: Source, csv_options: Mapping[str, Any]) -> None:
        server = self._server()
        client, inventory = server.client(), server.inventory
        inventory.layout, inventory.versions[name] = None, "unfinished"
        for place, body in enumerate(bodies(source)):
            (client.append if place else client.upload)(name, body, **csv_options)
        inventory.versions[name] = version

    def arrange(
        self, shards: Collection[int], versions: Mapping[str, str], views: Mapping[str, Plan]
    ) -> dict[str, list[tuple[str, str]]]:
        """Drops all but the tables of `versions`, and gives those tables' columns."""
        server = self._server()
        client, inventory = server.client(), server.inventory
        if not versions.items() <= inventory.versions.items():
            raise _restarted()
        for name in inventory.versions.keys() - versions.keys():
            with contextlib.suppress(SluiceError):  # its upload may have failed
                client.delete_table(name)
            del inventory.versions[name]
        _set_views(client, views)
        inventory.layout, inventory.shards = self.layout, shards
        return {
            name: [(column["name"], column["type"]) for column in client.describe(name)["columns"]]
            for name in versions
        }

    def put_view(self, name: str, plan: Plan) -> Any:
        return self._ready().put_view(name, plan)

    def split(self, plan: Plan, *arguments: Any) -> Any:
        return self._ready().split(plan, *arguments)

    def run(
        self, plan: Plan, tables: Mapping[str, str], names: Sequence[str], *parcels: Parcel
    ) -> Parcel:
        """The plan's outputs, under `names`.

        `tables` has the table to read in place of each key. The plan also reads the parcels'
        tables, with those of one name end to end.
        """
        client, sources = self._ready(), dict[str, Any](tables)
        with contextlib.ExitStack() as stack:
            for name, rows in joined(parcels).items():
                sources[name] = as_inline(rows)
                if not sources[name]:
                    sources[name] = uuid.uuid4().hex
                    client.upload(sources[name], rows)
                    stack.callback(client.delete_table, sources[name])
            plan = {
                **plan,
                "with": {name: {"from": rows} for name, rows in sources.items()}
                | plan.get("with", {}),
                "options": plan.get("options", {}) | {"id": self.run_id + uuid.uuid4().hex},
            }
            try:
                return dict(zip(names, client.collect_outputs(plan).values(), strict=True))
            except SluiceError as error:
                # It would point into a plan that the user has never seen.
                problem = {
                    k: v for k, v in error.problem.items() if k not in ("pointer", "position")
                }
                raise type(error)(problem) from None

    def deal(
        self, stage: Any, tables: Mapping[str, str], count: int, *parcels: Parcel
    ) -> list[Parcel]:
        """A stage's rows, as a parcel for each of `count` shards."""
        name = stage["name"]
        rows = self.run(stage["plan"], tables, [name], *parcels)[name]
        return [{name: part} for part in dealt(rows, stage["keys"][0], count)]

    def _server(self) -> Server:
        server = self.server or distributed.get_worker().plugins.get(self.plugin)
        if not isinstance(server, Server):
            raise _restarted()
        return server

    def _ready(self) -> Client:
        if self._server().inventory.layout != self.layout:
            raise _restarted()
        return self._server().client()


def _restarted() -> TransportError:
    return TransportError({"detail": "A worker no longer holds the tables that it was given."})


def _set_views(client: Client, views: Mapping[str, Plan]) -> None:
    """A view waits for those that it reads. One whose table is gone is left out."""
    held = {view["name"] for view in client.views()}
    for name in held - views.keys():
        client.delete_view(name)
    count = None
    while count != len(held):
        count = len(held)
        for name in views.keys() - held:
            with contextlib.suppress(SluiceError):
                client.put_view(name, views[name])
                held.add(name)
