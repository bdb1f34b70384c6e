"""Questions that repeat."""
