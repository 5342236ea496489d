"""Runs stages and jobs with Prefect, Dask and Docker."""
