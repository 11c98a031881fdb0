"""What every layer shares: events, the turn folded from them, options and errors."""
