"""Seeded random edits, each with gitopsd's plan set against what the operator then does."""
