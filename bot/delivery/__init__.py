"""Posting progress and replies to a thread, through rate limits, outages and restarts."""
