"""What a thread remembers between turns."""
