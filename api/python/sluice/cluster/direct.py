"""A query whose rows need not move between shards, run by one worker that calls the others.

That takes one message from the client, where each round of Dask's tasks takes several.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sluice.client import Plan
from sluice.cluster.parcels import Parcel
from sluice.cluster.worker import Message, Server, Tasks


@dataclass(frozen=True)
class Request:
    tasks: Tasks
    plan: Plan
    sharded: Sequence[str]
    homes: Sequence[str]
    stored: Sequence[Mapping[str, str]]  # for each shard, the name that each table has there
    fan_in: int
    values: Sequence[Sequence[str]] = ()  # of the parts that have had to run before the plan

    def tables(self, split: Any, shard: int) -> dict[str, str]:
        return {name: self.stored[shard][name] for name in split["tables"]}

    def unknown_tables(self, split: Any) -> set[str]:
        is_split = split["partials"] or "stages" in split
        return set(split["tables"]) - self.stored[0].keys() if is_split else set()

    def outputs(self, split: Any) -> Sequence[str]:
        outputs: Sequence[str] = split["merge"].get("outputs", [""])
        return outputs

    def after_part(self, result: Parcel) -> "Request":
        return replace(self, values=[*self.values, result[""][0].drop_null().to_pylist()])


async def try_to_answer(
    server: Server, request: Request, only_splits: bool
) -> tuple[Any, Parcel | None]:
    """The result, or else the split plan, if that is for the client to show or to run as tasks."""
    tasks, arguments = request.tasks, (request.sharded, len(request.homes), request.values)
    split = await server.do(Tasks.split, tasks, request.plan, *arguments)
    homes = request.homes if split["partials"] else ()
    is_direct = not split.keys() & {"stages", "is_part"} and len(homes) <= request.fan_in
    if only_splits or not is_direct or request.unknown_tables(split):
        return split, None

    async def run_shard(shard: int) -> Any:
        tables = request.tables(split, shard)
        message = Message(Server.do, (Tasks.run, tasks, split["shard"], tables, split["partials"]))
        return await server.send(homes[shard], message)

    # This worker's own shard starts last, once the others' are on their way.
    parcels = await asyncio.gather(*map(run_shard, reversed(range(len(homes)))))
    return None, await server.do(
        Tasks.run, tasks, split["merge"], {}, request.outputs(split), *reversed(parcels)
    )
