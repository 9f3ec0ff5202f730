"""A GitOps controller for GPU clusters."""

__version__ = "0.1.0"
