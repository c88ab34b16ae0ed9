"""A blind listening test: its page, its key, and what the answers show."""
