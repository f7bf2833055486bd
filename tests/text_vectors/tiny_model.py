"""A real ONNX model and tokenizer, small enough to build in each test.

A token's state is its embedding. Embeddings of one topic's words are near each other.
"""

import json

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
tokenizers = pytest.importorskip("tokenizers")
pytest.importorskip("onnxruntime")

DIMENSIONS = 24
TOPICS = 4
SPECIAL = ["[UNK]", "[CLS]", "[SEP]"]
# Of each topic's words, the model also knows ten that no test's index has.
TOPIC_WORDS = [[f"t{topic}w{word}" for word in range(50)] for topic in range(TOPICS)]
OTHER_PIECES = ["a", "query", ":", "##s", *(f"c{word}" for word in range(40))]
VOCABULARY = [*SPECIAL, *OTHER_PIECES, *(word for words in TOPIC_WORDS for word in words)]


def embeddings(seed=0, dimensions=DIMENSIONS):
    random = np.random.default_rng(seed)
    table = 0.3 * random.standard_normal((len(VOCABULARY), dimensions))
    for words in TOPIC_WORDS:
        table[[VOCABULARY.index(word) for word in words]] += random.standard_normal(dimensions)
    return table.astype(np.float32)


def save_model(folder, seed=0, dimensions=DIMENSIONS, output="last_hidden_state", **configs):
    """`configs` are JSON files, by a short name."""
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    onnx.save(_model(embeddings(seed, dimensions), output), folder / "onnx" / "model.onnx")
    _tokenizer().save(str(folder / "tokenizer.json"))
    paths = {
        "modules": "modules.json",
        "pooling": "1_Pooling/config.json",
        "sentence": "sentence_bert_config.json",
        "prompts": "config_sentence_transformers.json",
        "tokenizer": "tokenizer_config.json",
    }
    for name, content in configs.items():
        (folder / paths[name]).parent.mkdir(exist_ok=True)
        (folder / paths[name]).write_text(json.dumps(content))
    return str(folder)


def _model(table, output):
    helper = onnx.helper
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["states"])]
    if output == "last_hidden_state":
        nodes.append(helper.make_node("Identity", ["states"], [output]))
    else:
        nodes.append(helper.make_node("ReduceMin", ["states"], [output], axes=[1], keepdims=0))
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(table, "table")],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])


def _tokenizer():
    numbers = {piece: number for number, piece in enumerate(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(numbers, unk_token="[UNK]"))
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = tokenizers.decoders.WordPiece()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    # As in many models' files. Neither may apply.
    tokenizer.enable_padding(length=128)
    tokenizer.enable_truncation(3)
    return tokenizer
