"""The terminal: a third platform on the same runner."""
