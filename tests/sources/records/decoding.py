import json

import pytest

from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import REASONS, BadRecord, Decoder
from ri_stream.sums.settings import Settings


def decoder_for(format="json", settings=None, **options):
    return Decoder(ReadOptions(format, **options), Settings.of(**(settings or {})))


def as_json(value):
    return json.dumps(value).encode()


def refusal(decoder, value, key=None):
    with pytest.raises(BadRecord) as raised:
        decoder.decode(value, key)
    assert raised.value.reason in REASONS
    return raised.value
