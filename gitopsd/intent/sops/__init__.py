"""Secrets that SOPS has encrypted.

Parsing, layers and kustomize see only ciphertext, so neither their shared caches nor kustomize's
files on disk hold a value. Last, each Sync's own Keyring puts the plaintext in its place.
"""
