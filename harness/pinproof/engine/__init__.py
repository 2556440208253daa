"""The session that takes cells through the steps, on this machine, in shards or on a Dask cluster."""
