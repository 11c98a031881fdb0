"""Checks that score an answer. Each kind is a module whose function returns a `Score`."""
