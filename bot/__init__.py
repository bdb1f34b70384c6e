"""Chat, storage and operations around the team."""
