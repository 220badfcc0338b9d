"""Running a job in parts, on local processes or a Dask cluster."""
