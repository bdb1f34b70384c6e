"""One agent doing one step: its prompt, its loop, and the run that journals and caps every call."""
