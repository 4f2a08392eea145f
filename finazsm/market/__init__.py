"""Bars: reading, generating and resampling them. Knows nothing of timing."""
