import pytest

from tests.faults.harness import Round


@pytest.mark.parametrize("documents", [False, True])
def test_kills_in_every_phase_leave_the_digest_of_a_clean_run(broker, tmp_path, documents):
    targets = ["creation", "commit", "fold", "snapshot", "compaction", "anywhere"]
    landed = Round(broker, tmp_path, seed=int(documents), documents=documents).run(targets)
    # The digests are compared in `run`. A kill can miss, but a harness that always does is broken.
    assert landed.keys() > {"kills"}
