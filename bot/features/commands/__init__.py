"""The `/crew` slash command."""
