"""OME-Zarr, which needs the extra `zarr`."""
