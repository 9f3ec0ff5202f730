"""A Git ref or a folder, as an immutable snapshot of files."""
