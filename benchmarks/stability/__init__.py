"""Whether stored vectors stay valid, over single steps and over a long life."""
