"""AMD's Helm chart: its default values, and where each value lands."""
