"""Carries out a driver rollout: reads the fleet, stores each step, and makes its writes."""
