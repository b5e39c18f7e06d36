"""The lazy builder. It writes a plan as JSON, and leaves what expressions mean to the server."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import pyarrow as pa

from sluice import frames
from sluice.encode import plain_value

Texts = str | Sequence[str]


class Runner(Protocol):
    """One server, or a cluster."""

    def collect(self, plan: Mapping[str, Any]) -> pa.Table: ...
    def collect_outputs(self, plan: Mapping[str, Any]) -> dict[str, pa.Table]: ...
    def batches(self, plan: Mapping[str, Any]) -> Iterator[pa.RecordBatch]: ...
    def explain(self, plan: Mapping[str, Any]) -> Any: ...
    def put_view(self, name: str, plan: Mapping[str, Any]) -> Any: ...


def _listed(texts: Texts | None) -> list[str] | None:
    return None if texts is None else [texts] if isinstance(texts, str) else list(texts)


def _flat(arguments: Sequence[Texts]) -> list[str]:
    return [text for texts in arguments for text in _listed(texts) or ()]


@dataclass(frozen=True)
class Query:
    """A plan that is being built. Each method gives a new one; nothing is sent until a result is
    asked for."""

    _client: Runner = field(repr=False)
    _source: Any
    _steps: tuple[Mapping[str, Any], ...] = ()
    _params: Mapping[str, Any] = field(default_factory=dict)
    _options: Mapping[str, Any] = field(default_factory=dict)

    def filter(self, condition: str) -> "Query":
        return self._then({"filter": condition})

    def select(self, *expressions: Texts) -> "Query":
        return self._then({"select": _flat(expressions)})

    def derive(self, *expressions: Texts) -> "Query":
        return self._then({"derive": _flat(expressions)})

    def aggregate(self, *expressions: Texts, by: Texts | None = None) -> "Query":
        return self._then({"aggregate": _flat(expressions), "by": _listed(by)})

    def histogram(
        self,
        value: str,
        bins: int | str,
        range: Sequence[float | str] | str,
        *,
        weight: str | None = None,
        by: Texts | None = None,
    ) -> "Query":
        return self._then(
            {"histogram": value, "bins": bins, "range": range, "weight": weight, "by": _listed(by)}
        )

    def join(
        self,
        other: "Query | str",
        on: str | None = None,
        *,
        using: Texts | None = None,
        how: str | None = None,
        alias: str | None = None,
    ) -> "Query":
        query, source = self._meet(other)
        return query._then(
            {"join": source, "on": on, "using": _listed(using), "how": how, "as": alias}
        )

    def union(self, other: "Query | str") -> "Query":
        query, source = self._meet(other)
        return query._then({"union": source})

    def sort(self, *keys: Texts) -> "Query":
        return self._then({"sort": _flat(keys)})

    def limit(self, rows: int | str | None = None, offset: int | str | None = None) -> "Query":
        return self._then({"limit": rows, "offset": offset})

    def unnest(self, values: str, alias: str) -> "Query":
        return self._then({"unnest": values, "as": alias})

    def params(self, /, **values: Any) -> "Query":
        """Gives values to `$name`. This is the safe way to use text from outside in a plan."""
        return replace(self, _params={**self._params, **plain_value(values)})

    def options(self, **options: Any) -> "Query":
        """Sets `id`, `timeout_ms`, `priority`, `spill`, `tier` or `graph`."""
        return replace(self, _options={**self._options, **options})

    @property
    def plan(self) -> dict[str, Any]:
        """The JSON that would be sent."""
        return copy.deepcopy(self._whole())

    def collect(self) -> pa.Table:
        return self._client.collect(self._whole())

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The result as it arrives, in bounded memory."""
        return self._client.batches(self._whole())

    def to_pandas(self) -> Any:
        return frames.to_pandas(self.collect())

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self.collect())

    def to_awkward(self) -> Any:
        return frames.to_awkward(self.collect())

    def explain(self) -> Any:
        return self._client.explain(self._whole())

    def save_view(self, name: str) -> Any:
        return self._client.put_view(name, self._whole())

    def _nested(self) -> dict[str, Any]:
        return {"from": self._source, "steps": list(self._steps)}

    def _whole(self) -> dict[str, Any]:
        extras = {"params": self._params, "options": self._options}
        return self._nested() | {key: value for key, value in extras.items() if value}

    def _then(self, step: Mapping[str, Any]) -> "Query":
        given = {key: plain_value(value) for key, value in step.items() if value is not None}
        return replace(self, _steps=(*self._steps, given))

    def _meet(self, other: "Query | str") -> tuple["Query", Any]:
        """This query with the other's parameters too, and the other as a source."""
        if isinstance(other, str):
            return self, other
        if not isinstance(other, Query):
            raise TypeError("Give a query or a table's name. db.upload makes a query of a frame.")
        for name, value in other._params.items():
            if self._params.get(name, value) != value:
                raise ValueError(f"The two queries give ${name} different values. Rename one.")
        return self.params(**other._params), other._nested()


def collect_all(**queries: Query) -> dict[str, pa.Table]:
    """The results of one client's queries, from one plan, so that they can share a scan."""
    runners = {query._client for query in queries.values()}
    if len(runners) != 1:
        raise ValueError("Give one or more queries of the same client, as in collect_all(a=query).")
    # An entry hides the table of its name, and no table has a slash in that.
    entries = {
        f"/{name}": query._nested() | {"params": query._params} for name, query in queries.items()
    }
    options = {key: value for query in queries.values() for key, value in query._options.items()}
    results = runners.pop().collect_outputs(
        {"with": entries, "outputs": list(entries), "options": options}
    )
    return {name: results[f"/{name}"] for name in queries}
