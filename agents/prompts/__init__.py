"""What a model is sent: the system prompt, then a briefing on the thread and the task."""
