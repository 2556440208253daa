"""`--scheduler`: the host locks, stores and judges; Dask workers build and run."""
