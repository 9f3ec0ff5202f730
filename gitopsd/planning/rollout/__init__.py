"""Rolling a driver across the fleet. The next step is a pure function of the stored state."""
