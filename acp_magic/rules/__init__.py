"""The permission rule language."""
