"""Running one prompt. Start at pipeline.py, which shows a turn from top to bottom."""
