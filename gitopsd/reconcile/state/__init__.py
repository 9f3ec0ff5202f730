"""gitopsd's own resources: Syncs, Inventories, Operations, Drifts and Leases."""
