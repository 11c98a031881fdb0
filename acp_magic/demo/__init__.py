"""The built-in `demo` agent: a rule-based ACP server, run as a child process."""
