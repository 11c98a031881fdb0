"""Sessions as users hold them, and the store that starts, finds and ends them."""
