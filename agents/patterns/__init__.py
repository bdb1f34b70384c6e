"""How agents are put together: one LangGraph graph for each pattern, all on the same state and the same worker."""
