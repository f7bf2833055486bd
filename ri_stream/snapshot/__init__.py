"""Finished vectors: weighting, SVD, thresholding, the format and queries."""
