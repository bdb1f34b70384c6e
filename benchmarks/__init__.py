"""Threadcrew beside its peers, among the loopback fakes. docs/performance.md has the method and the figures."""
