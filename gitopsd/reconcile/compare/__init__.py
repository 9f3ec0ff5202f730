"""Desired objects against live ones, by reads and dry runs alone."""
