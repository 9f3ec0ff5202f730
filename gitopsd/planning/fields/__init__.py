"""Comparing and rewriting the fields of one object."""
