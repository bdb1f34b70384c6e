"""The bots that Threadcrew is measured against. `python -m benchmarks.peers NAME` runs one."""
