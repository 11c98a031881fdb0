"""Programs with no protocol: what they print is the answer."""
