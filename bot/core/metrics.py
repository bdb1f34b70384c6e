"""What `/metrics` reports."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.turns = Counter("threadcrew_turns", "Finished turns.", ["platform", "outcome"], registry=registry)
        self.latency = Histogram(
            "threadcrew_turn_seconds", "From storing a message to its reply.", buckets=SECONDS, registry=registry
        )
        self.queue = Gauge("threadcrew_queue_turns", "Turns queued or running, on all replicas.", registry=registry)
        self.running = Gauge("threadcrew_running_turns", "Turns running in this process.", registry=registry)
        self.tokens = Counter("threadcrew_tokens", "Model tokens.", ["model", "direction"], registry=registry)
        self.errors = Counter("threadcrew_errors", "Failures, by their class.", ["error"], registry=registry)
