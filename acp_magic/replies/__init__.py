"""A finished turn: as users hold it, and as it is recorded, exported and reported."""
