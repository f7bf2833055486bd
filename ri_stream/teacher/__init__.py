"""Runs a pretrained sentence model on onnxruntime. Only the snapshot builder uses it.

`files` finds a model in a folder or on the Hugging Face hub, `config` reads how the model wants to
be run, and `model` runs it. The extra `teacher` is imported only once a model is asked for.
"""
