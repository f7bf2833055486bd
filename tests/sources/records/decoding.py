import json

import pytest

from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import REASONS, BadRecord, Decoder
from ri_stream.sums.settings import Settings


class SingleDecoder(Decoder):
    def one(self, value, key=None, time=None):
        """For a record that gives exactly one sample."""
        (sample,) = self.decode(value, key, time)
        return sample


def decoder_for(format="json", settings=None, **options):
    return SingleDecoder(ReadOptions(format, **options), Settings.of(**(settings or {})), "posts")


def as_json(value):
    return json.dumps(value).encode()


def refusal(decoder, value, key=None):
    with pytest.raises(BadRecord) as raised:
        decoder.decode(value, key)
    assert raised.value.reason in REASONS
    return raised.value
