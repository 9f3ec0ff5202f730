"""Measures gitopsd beside kubectl on one real API server. Run it with `make bench`."""
