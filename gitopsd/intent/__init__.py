"""Files, as documents that know their file and line."""
