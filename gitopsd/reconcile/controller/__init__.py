"""When a sync runs, and on which replica."""

from gitopsd.reconcile.controller.controller import Controller

__all__ = ["Controller"]
