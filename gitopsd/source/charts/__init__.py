"""Charts from classic and OCI repositories, fetched once and kept by digest."""
