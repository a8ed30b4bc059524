"""The search. It reads a log of probes, and answers or asks for more. It runs and prints nothing."""
