"""Fit once, then blocks in and maps out: on threads, with Dask or on a cluster."""
