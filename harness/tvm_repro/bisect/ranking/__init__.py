"""From coverage, hunks and messages to suspects, as pure functions. A ranking only orders the probes."""
