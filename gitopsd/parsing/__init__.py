"""YAML and JSON text, as values that know their line."""
