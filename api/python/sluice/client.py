"""The server's routes as methods."""

import contextlib
import json
import os
import sys
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Self
from urllib.parse import quote, urlencode

import pyarrow as pa

from sluice.encode import Upload, inline_array, plain_value, plan_body
from sluice.frames import with_integers
from sluice.plans import Start, present
from sluice.progress import ProgressBar
from sluice.query import Query, plain_params, sql_query
from sluice.statements import Params, with_casts
from sluice.transport import Body, Transport

Plan = Mapping[str, Any]
CsvOption = str | bool | dict[str, str]

DEFAULT_URL = "http://localhost:8080"


def connect(
    url: str = DEFAULT_URL,
    *,
    token: str | None = None,
    retries: int = 3,
    progress: bool | None = None,
    ca_file: str | None = None,
) -> "Client":
    """A client of the server at `url`. Nothing is sent yet.

    `token` defaults to $SLUICE_TOKEN. A 503 is tried again `retries` times. `progress` defaults to
    whether stderr is a terminal. `ca_file` is a certificate to trust for HTTPS.
    """
    transport = Transport(url, token or os.environ.get("SLUICE_TOKEN"), retries, ca_file)
    is_terminal = bool(sys.stderr and sys.stderr.isatty())
    return Client(transport, is_terminal if progress is None else progress)


def _path(collection: str, name: str) -> str:
    return f"/{collection}/{quote(name, safe='')}"


class Client:
    """Made by `connect`. Any thread may call."""

    def __init__(self, transport: Transport, shows_progress: bool) -> None:
        self._transport = transport
        self._shows_progress = shows_progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def table(self, name: str) -> Query:
        """A query that starts from a table or a view."""
        return Query(self, Start(name))

    def columns(self, /, **columns: Any) -> Query:
        """A query that starts from a few inline columns."""
        return Query(self, Start({"columns": {k: inline_array(v) for k, v in columns.items()}}))

    def sql(self, text: str, params: Params | None = None, **tables: Query) -> Query:
        """A lazy query. `params` is a list for `?`, or a dict for `$name`. The SQL sees each of
        `tables` under its keyword."""
        return sql_query(self, text, params, tables)

    def execute(self, text: str, params: Params | None = None) -> pa.Table:
        """Runs statements now, and gives the last one's result."""
        values = plain_params(params)
        request = {"sql": with_casts(text, values)} | present({"params": values})
        body = self._fetch_result("POST", "/sql?format=arrow", request)
        return with_integers(pa.ipc.open_stream(body).read_all())

    def run(self, plan: Plan) -> Any:
        """The JSON reply to a plan, with `stats` and any `outputs`. Fractions are `Decimal`s."""
        return json.loads(self._fetch_result("POST", "/plan", plan), parse_float=Decimal)

    def collect(self, plan: Plan) -> pa.Table:
        body = self._fetch_result("POST", "/plan?format=arrow", only_output(plan))
        return pa.ipc.open_stream(body).read_all()

    def collect_outputs(self, plan: Plan) -> dict[str, pa.Table]:
        """Each of the plan's `outputs` by name. A plan with `from` has one, with an empty name."""
        body = pa.BufferReader(self._fetch_result("POST", "/plan?format=arrow", plan))
        return {name: pa.ipc.open_stream(body).read_all() for name in plan.get("outputs", [""])}

    def batches(self, plan: Plan) -> Iterator[pa.RecordBatch]:
        with self._transport.open(
            "POST", "/plan?format=arrow", plan_body(only_output(plan))
        ) as reply:
            yield from pa.ipc.open_stream(reply)
            reply.read()  # raises unless the reply ended as a whole one does

    def explain(self, plan: Plan) -> Any:
        return self._json("POST", "/explain", plan_body(plan))

    def split(
        self,
        plan: Plan,
        sharded: Sequence[str],
        shards: int | None = None,
        values: Sequence[Sequence[str]] | None = None,
    ) -> Any:
        """The plans for servers that each hold a shard of these tables, and for their results."""
        request = {"plan": plain_value(plan), "sharded": list(sharded)}
        request |= present({"shards": shards}) | ({} if values is None else {"values": values})
        return self._json("POST", "/split", plan_body(request))

    def upload(self, name: str, data: Any, **csv_options: CsvOption) -> Query:
        """Creates or replaces a table, and gives a query that starts from it.

        `data` is a `Query`, the path of a Parquet, Arrow, CSV or JSON Lines file, a pandas, Polars
        or Arrow table, an Awkward array of records, a dict of columns, a list of dicts, or
        anything with `__arrow_c_stream__`.
        """
        return self._write("PUT", name, data, {}, csv_options)

    def append(self, name: str, data: Any, **csv_options: CsvOption) -> Query:
        """Adds rows to a table. They are added once, however often the request is retried."""
        return self._write("POST", name, data, {"Idempotency-Key": uuid.uuid4().hex}, csv_options)

    def tables(self) -> Any:
        return self._json("GET", "/tables")["tables"]

    def describe(self, name: str) -> Any:
        return self._json("GET", _path("tables", name))

    def delete_table(self, name: str) -> None:
        self._json("DELETE", _path("tables", name))

    def views(self) -> Any:
        return self._json("GET", "/views")["views"]

    def put_view(self, name: str, plan: Plan) -> Any:
        return self._json("PUT", _path("views", name), plan_body(plan))

    def delete_view(self, name: str) -> None:
        self._json("DELETE", _path("views", name))

    def plans(self) -> Any:
        return self._json("GET", "/plans")["plans"]

    def cancel(self, plan_id: str) -> None:
        self._json("DELETE", _path("plans", plan_id))

    def memory(self) -> Any:
        return self._json("GET", "/memory")

    def _json(self, method: str, path: str, body: Body = None) -> Any:
        return json.loads(self._transport.fetch(method, path, body))

    def _watching(
        self, measure: Callable[[], tuple[str, float]]
    ) -> contextlib.AbstractContextManager[None]:
        return ProgressBar(measure) if self._shows_progress else contextlib.nullcontext()

    def _fetch_result(
        self, method: str, path: str, plan: Plan, headers: Mapping[str, str] | None = None
    ) -> bytes:
        if self._shows_progress:
            plan = {**plan, "options": {"id": uuid.uuid4().hex, **plan.get("options", {})}}

        def measure() -> tuple[str, float]:
            for entry in self.plans():
                if entry["id"] == plan["options"]["id"]:
                    return entry["state"], entry.get("progress", 0)
            return "waiting", 0

        with self._watching(measure):
            return self._transport.fetch(method, path, plan_body(plan), headers)

    def _write(
        self,
        method: str,
        name: str,
        data: Any,
        headers: dict[str, str],
        csv_options: Mapping[str, CsvOption],
    ) -> Query:
        words = {k: v if isinstance(v, str) else json.dumps(v) for k, v in csv_options.items()}
        path = f"{_path('tables', name)}?{urlencode(words)}"
        if isinstance(data, Query) and data._client is self:
            reply = self._fetch_result(method, path, data.plan, headers)
        else:
            upload = Upload(data)
            with self._watching(upload.progress):
                reply = self._transport.fetch(method, path, upload, headers | upload.headers)
        table = json.loads(reply)
        for warning in table.get("detected", {}).get("warnings", ()):
            warnings.warn(warning, stacklevel=3)
        return self.table(table["name"])


def only_output(plan: Plan) -> Plan:
    if len(plan.get("outputs", ())) > 1:
        raise ValueError("This plan has several outputs. Use collect_outputs.")
    return plan
