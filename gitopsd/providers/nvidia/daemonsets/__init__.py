"""The DaemonSets that the operator makes of a ClusterPolicy and its NVIDIADrivers."""
