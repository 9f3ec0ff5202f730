"""Driver rollouts, steered through the real operator while jobs come and go."""
