"""Whether a change fixes what it says, and what else it breaks."""
