"""What a channel keeps from one thread to the next: notes and pinned files. Only a person's act stores either."""
