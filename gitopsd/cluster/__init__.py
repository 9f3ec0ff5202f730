"""The Kubernetes API: discovery, reads, watches, writes and Leases."""
