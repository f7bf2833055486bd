"""What must hold once the daemons have caught up and stopped."""

import json
import re
from collections import Counter
from typing import NamedTuple

import ri_stream
from benchmarks.deployment.daemons import SETTINGS
from ri_stream.snapshot.reader import Snapshot
from tests.daemon.running import digest
from tests.delivery.documents import rows, wrong_ids
from tests.delivery.growing import differences, table
from tests.support import cli

# What a daemon logs of a child that has failed, and was not killed by the trial.
FAILURE = re.compile(r"Traceback|exited with status|could not be started|--snapshot-timeout")


class Finding(NamedTuple):
    holds: bool
    measured: str


class Checks:
    def __init__(self, deployment, stream, traffic, webhook):
        self._deployment = deployment
        self._stream = stream
        self._traffic = traffic
        self._webhook = webhook

    def findings(self, kills):
        """By their claims. `kills` has how often each process was killed."""
        checks = {
            "No process fails or ends by itself": self._no_failure,
            "No query meets a fault of the server": self._no_server_error,
            "No answered write is lost": self._writes_kept,
            "Every index passes `check`": self._undamaged,
            "The merger's digest is a clean run's": self._merger_exact,
            "The single daemon's digest is a clean run's": self._single_exact,
            "The topic of words equals the snapshot": self._words_published,
            "The topic of documents equals the index": self._documents_published,
            "The newest published snapshot is the merger's": self._snapshot_published,
            "Each burst has an alert": self._bursts_alerted,
            "Both destinations get every alert, with its key": self._alerts_delivered,
            "An alert is repeated only after a kill": lambda: self._few_repeats(kills),
        }
        return {claim: _outcome(check) for claim, check in checks.items()}

    def _no_failure(self):
        faults = list(self._deployment.faults)
        for member in self._deployment.members:
            faults += [message for _, message in member.events() if FAILURE.search(message)]
        return Finding(not faults, " ".join([f"{len(faults)} failures.", *faults[:3]]))

    def _no_server_error(self):
        statuses = sum(self._traffic.statuses.values(), Counter())
        return Finding(not statuses[500], f"{statuses[500]} of {statuses.total():,} got a 500")

    def _writes_kept(self):
        clients = self._traffic.clients
        answers = sum(client.answers for client in clients)
        retries = sum(client.retries for client in clients)
        holds = answers > 0 and self._traffic.are_writes_kept()
        return Finding(holds, f"{answers:,} answered, after {retries:,} attempts that were not")

    def _undamaged(self):
        members = self._deployment.members
        counts = [ri_stream.Index.open(member.index).check()["samples"] for member in members]
        return Finding(True, f"{sum(counts):,} samples in {len(members)} indexes")

    def _merger_exact(self):
        return self._is_exact(self._deployment.merger, {})

    def _single_exact(self):
        written = {}
        for client in self._traffic.clients:
            written |= client.answered
        return self._is_exact(self._deployment.single, written)

    def _is_exact(self, member, written):
        """The clean run reads a file of the surviving documents, once and without a retention."""
        cutoff = self._stream.cutoff
        documents = {name: each._asdict() for name, each in self._stream.documents.items()}
        kept = [{"id": name, **each} for name, each in (documents | written).items()]
        kept = [each for each in kept if each["time"] >= cutoff]
        clean = self._deployment.folder / f"clean-{member.name}"
        file = clean.with_suffix(".jsonl")
        file.write_text("".join(f"{json.dumps(each)}\n" for each in kept))
        cli("ingest", "--index", clean, file, "--id-field", "id", *SETTINGS)
        found = digest(member.index)
        return Finding(found == digest(clean), f"{len(kept):,} documents, {found[:12]}")

    def _words_published(self):
        deployment = self._deployment
        found = table(deployment.broker, deployment.word_topic)
        wrong = differences(found, deployment.merger.index)
        return Finding(not wrong, f"{len(wrong):,} of {len(found):,} words differ")

    def _documents_published(self):
        deployment = self._deployment
        found = rows(deployment.broker, deployment.document_topic)
        wrong = wrong_ids(found, deployment.merger.index)
        return Finding(not wrong, f"{len(wrong):,} of {len(found):,} documents differ")

    def _snapshot_published(self):
        published = Snapshot(self._deployment.published)
        published.verify()
        own = Snapshot(self._deployment.merger.index)
        teacher = own.info.options.teacher
        return Finding(published.info == own.info, f"{own.name}, with the teacher {teacher}")

    def _bursts_alerted(self):
        bursts = self._stream.bursts
        of_stream = {each["id"]: each for each in self._webhook.accepted if not each["segment"]}
        alerts = Counter(each["documents"][0].partition("/")[0] for each in of_stream.values())
        counts = [alerts[name] for name in bursts]
        missed = counts.count(0)
        several = len([count for count in counts if count > 1])
        measured = f"{len(bursts) - missed} of {len(bursts)}, and {several} have more than one"
        return Finding(bool(bursts) and not missed, measured)

    def _alerts_delivered(self):
        requests = self._webhook.requests
        records = self._deployment.broker.read(self._deployment.alert_topic)
        have_keys = [headers["Idempotency-Key"] == body["id"] for _, headers, body in requests]
        have_keys += [record.key.decode() == json.loads(record.value)["id"] for record in records]
        attempted = {body["id"] for _, _, body in requests}
        accepted = {body["id"] for body in self._webhook.accepted}
        in_topic = {record.key.decode() for record in records}
        refusals = len(requests) - len(self._webhook.accepted)
        measured = (
            f"{len(in_topic)} in the topic, and {len(accepted)} at the webhook, which refused"
            f" {refusals} attempts"
        )
        return Finding(all(have_keys) and attempted == accepted == in_topic, measured)

    def _few_repeats(self, kills):
        """A kill can come between the delivery of one alert and the note of it."""
        records = self._deployment.broker.read(self._deployment.alert_topic)
        in_topic = _repeats([record.key for record in records])
        at_webhook = _repeats([body["id"] for body in self._webhook.accepted])
        chances = kills["merger"] + kills["merger, stories"]
        measured = f"{in_topic} in the topic and {at_webhook} at the webhook, in {chances} kills"
        return Finding(max(in_topic, at_webhook) <= chances, measured)


def _repeats(ids):
    return len(ids) - len(set(ids))


def _outcome(check):
    """One check that cannot be made must not hide the others."""
    try:
        return check()
    except Exception as error:
        return Finding(False, repr(error))
