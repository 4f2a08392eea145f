"""VectorTA: its indicator kernels, and the pipeline built on them."""
