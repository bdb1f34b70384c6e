"""`threadcrew eval`: measuring a team on questions whose answers are known."""
