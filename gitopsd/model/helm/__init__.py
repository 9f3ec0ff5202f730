"""Helm charts that gitopsd installs: their definition, and what rendering them gives."""
