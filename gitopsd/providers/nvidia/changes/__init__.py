"""What a change does to nodes and workloads: its impact beforehand, and health as it rolls out."""
