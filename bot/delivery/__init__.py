"""Getting progress and replies into a thread, whatever the platform does meanwhile."""
