"""Runs a container's command and environment without a container."""

import os
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PATH = os.pathsep.join([str(Path(sys.executable).parent), str(ROOT / "deploy"), os.environ["PATH"]])
TOKEN = "token-of-sixteen-or-more"


class Native:
    """Changes only what names a place: volumes, the broker, the topic and the address."""

    def __init__(self, folder, broker, topic):
        self.folder, self.broker, self.topic = folder, broker, topic

    def text(self, text):
        text = re.sub(r"(?<![\w/])/(?=data|shared)", f"{self.folder}/", text)
        text = re.sub(r"kafka:\d+", self.broker.address, text)
        return text.replace("-t text", f"-t {self.topic}").replace("0.0.0.0:9464", "127.0.0.1:0")

    def command(self, words):
        before = ["", *words]
        return [
            self.topic if before[at] == "-t" else self.text(word) for at, word in enumerate(words)
        ]

    def environment(self, variables):
        return {"PATH": PATH} | {name: self.text(value) for name, value in variables.items()}
