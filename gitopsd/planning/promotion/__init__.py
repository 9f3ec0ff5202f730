"""Promotion between Syncs: what one has proven, and what the next may therefore apply."""
