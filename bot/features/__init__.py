"""What the bot can do in a thread, a module or a package each."""
