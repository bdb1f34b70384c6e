"""What lets an answer be checked: its links, its work, its notebook."""
