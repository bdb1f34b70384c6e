"""Setting up, checking and watching an installation."""
