"""Records to samples, and samples to tokens."""
