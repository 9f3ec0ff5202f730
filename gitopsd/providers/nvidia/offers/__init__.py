"""Which GPU resources a node offers: its MIG layout, and what the device plugin makes of it."""
