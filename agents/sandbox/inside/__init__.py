"""The fork server and its forks. The bot never imports these modules."""
