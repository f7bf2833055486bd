"""Stories: groups of documents that are like each other, and unlike what came before.

`following` takes the documents in the order of their times, which `reading` gives. For each chunk
of them, `vectors` makes TF-IDF vectors and `grouping` finds the stories, with the tests in
`bursts`, `evidence` and `similarity`. `record` remembers the result, and `listing` describes it.
"""
