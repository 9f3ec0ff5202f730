"""What commands and pages ask of a cluster."""

from gitopsd.reconcile.client.client import Client

__all__ = ["Client"]
