"""Text vectors beside TF-IDF, static models and a sentence transformer."""
