"""The lazy builder. It writes a plan as JSON, and leaves what expressions mean to the server."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import pyarrow as pa

from sluice.encode import plain_value

Texts = str | Sequence[str]


class Runner(Protocol):
    """One server, or a cluster."""

    def collect(self, plan: Mapping[str, Any]) -> pa.Table: ...
    def batches(self, plan: Mapping[str, Any]) -> Iterator[pa.RecordBatch]: ...
    def explain(self, plan: Mapping[str, Any]) -> Any: ...
    def put_view(self, name: str, plan: Mapping[str, Any]) -> Any: ...


def _listed(texts: Texts | None) -> list[str] | None:
    return None if texts is None else [texts] if isinstance(texts, str) else list(texts)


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

    def select(self, *expressions: str) -> "Query":
        return self._then({"select": list(expressions)})

    def derive(self, *expressions: str) -> "Query":
        return self._then({"derive": list(expressions)})

    def aggregate(self, *expressions: str, by: Texts | None = None) -> "Query":
        return self._then({"aggregate": list(expressions), "by": _listed(by)})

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

    def sort(self, *keys: str) -> "Query":
        return self._then({"sort": list(keys)})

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
        return self.collect().to_pandas()

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self.collect())

    def to_awkward(self) -> Any:
        import awkward

        return awkward.from_arrow(self.collect())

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
        for name, value in other._params.items():
            if self._params.get(name, value) != value:
                raise ValueError(f"The two queries give ${name} different values. Rename one.")
        return self.params(**other._params), other._nested()
