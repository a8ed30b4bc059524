"""One answer for each bug report of a backlog."""
