"""Blocks through the model, on threads, with Dask or on a cluster, and from there to maps."""
