"""One Sync's Git source, desired state and target cluster."""
