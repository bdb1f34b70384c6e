"""The operator's commands: setup, doctor and eval."""
