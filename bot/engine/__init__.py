"""Takes messages in and runs turns: one at a time per thread, each to exactly one final reply."""
