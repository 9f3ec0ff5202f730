"""The fields of an object: their paths, their writers and their values."""
