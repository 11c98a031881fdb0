"""Conversations: sessions, their turns, permissions and replies."""
