"""Claude Code's own stream-json protocol, so that no adapter has to be installed."""
