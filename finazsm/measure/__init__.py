"""The sample process, the pair, and probes of the host."""
