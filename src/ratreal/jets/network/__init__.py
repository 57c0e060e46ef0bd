"""A network's series, on BLAS."""
