"""One module for each marked part of docs/performance.md. Each has `async def measure() -> Report`."""
