"""Settings, index vectors, accumulation and the row codec: pure arithmetic."""
