"""Checks and plans for a repository that another tool applies."""
