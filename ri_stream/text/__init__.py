"""The tokenisers. `tokens.py` is the entry point, and docs/terms.md specifies the rules.

The rules, in Python:

- `characters.py`: the kind of each character, from one pinned version of Unicode.
- `normal_forms.py`: case and Unicode normalisation.
- `markup.py` and `chat_markup.py`: the text that a reader sees.
- `standard.py`: the versions of the standard tokeniser, and how it splits text into terms.
- `languages.py` and `persian.py`: what `--language` adds.
- `segmentation.py`: scripts that are written without spaces.

The fast path for batches, in kernels. It gives the same tokens as the rules:

- `batches.py` leads through the steps.
- `rewriting.py` finds the few parts of a batch that need a rule, and applies the rule in Python.
- `scan.py`, `scan_words.py` and `scan_table.py` read all the rest.
- `word_ids.py`, `vocabulary.py` and `merging.py` number the distinct words.
"""
