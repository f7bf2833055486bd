"""Finds a snapshot's acronyms and spellings. docs/glossary.md gives the rules."""
