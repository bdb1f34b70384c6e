"""The team: specs, graphs, models, tools and the sandbox. Knows nothing of chat."""
