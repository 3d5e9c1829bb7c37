"""Where records come from: a pandas groupby, files or an Arrow stream, or Dask."""
