"""What can be launched: definitions, the built-in catalog, and finding them on disk."""
