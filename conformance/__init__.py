"""The real NVIDIA GPU operator as the judge of gitopsd's forecasts and rollouts."""
