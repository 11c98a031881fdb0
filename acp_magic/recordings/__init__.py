"""Turns kept in a file, and found again by what was asked."""
