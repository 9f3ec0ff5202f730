"""Charts, rendered by the real Helm on a copy of their files."""
