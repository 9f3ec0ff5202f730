"""Desired and live objects, turned into changes, drift and holds. No I/O."""
