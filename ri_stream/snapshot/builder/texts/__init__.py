"""Makes a snapshot's table of terms, and with it the vectors of its documents.

`write` leads through the steps. `spool` copies the documents, and `vocabulary` chooses the terms.
While little has changed, `update` carries the table before over. Otherwise `fit` makes a new one
from `lsi`, the word vectors and `distillation`, and `smoothing` improves it on a `sample`.
"""
