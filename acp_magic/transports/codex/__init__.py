"""Codex's own app-server protocol, so that no adapter has to be installed."""
