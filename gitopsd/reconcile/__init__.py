"""One sync as a short list of steps, and the controller that schedules syncs."""
