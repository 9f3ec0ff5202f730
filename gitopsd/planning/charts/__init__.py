"""What a chart adds to a plan: its hooks, and a change that may take several syncs."""
