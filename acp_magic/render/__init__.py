"""Views of a turn as HTML, Markdown and text, and the tables."""
