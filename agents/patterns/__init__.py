"""How agents are put together. Each pattern returns a `StateGraph` on `TeamState`."""
