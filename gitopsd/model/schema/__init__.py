"""Schemas of resources: making them, and checking a body against one."""
