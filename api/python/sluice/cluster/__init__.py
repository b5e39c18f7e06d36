"""Runs plans on a Dask cluster that has a Sluice server beside each worker.

>>> db = sluice.cluster.connect(dask_client, gpus_per_host=8)
>>> db.shard("trips", "trips/").aggregate("sum(fare) as revenue", by="city").to_pandas()
"""

from sluice.cluster.cluster import Cluster, connect

__all__ = ["Cluster", "connect"]
