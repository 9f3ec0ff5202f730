"""A GitOps controller for GPU clusters."""

from gitopsd import moved

__version__ = "0.1.0"

moved.install()
