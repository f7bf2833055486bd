"""What moves the cut-off, and what must not: wrong dates, withdrawn ones, and a wrong clock."""

import pytest

from ri_stream.store import timeline
from ri_stream.store.direct import IneffectiveWrite, require_unexpired
from ri_stream.store.operations import merge
from ri_stream.store.periods import DAY, HOUR
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.store.helpers import backed_up, day, edits, midnight, samples, write

TODAY = 3_000


class Machine:
    """The system's two clocks."""

    def __init__(self):
        self.clock = day(TODAY)
        self.uptime = 5 * DAY

    def wait(self, duration):
        self.clock += duration
        self.uptime += duration


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    machine = Machine()
    monkeypatch.setattr(timeline, "time", machine)
    machine.time_ns = lambda: machine.clock * 1_000_000
    machine.monotonic_ns = lambda: machine.uptime * 1_000_000
    return machine


def dated(number, count):
    return samples(*["some text"] * count, time=day(number))


def archive(days=20, daily=1):
    return [dated(number, daily) for number in range(days)]


def held(path):
    with Store(path) as store, store.read() as state:
        return state.totals.samples


def cutoff(path):
    with Store(path) as store, store.read() as state:
        return state.cutoff


@pytest.mark.parametrize("count", [10, 500])
@pytest.mark.parametrize("order", [1, -1])
def test_no_number_of_dates_after_the_clock_expires_anything(tmp_path, count, order):
    write(tmp_path, *[*archive(), dated(TODAY + 2, count)][::order], retention="90d")
    assert held(tmp_path) == 20 + count


@pytest.mark.parametrize("wrong_day", [100, 400, TODAY])
@pytest.mark.parametrize(("daily", "wrong"), [(1, 10), (10, 49), (100, 199)])
def test_a_handful_of_wrong_dates_does_not_expire_an_archive(tmp_path, wrong_day, daily, wrong):
    write(tmp_path, *archive(daily=daily), dated(wrong_day, wrong), retention="90d")
    assert held(tmp_path) == 20 * daily + wrong


@pytest.mark.parametrize("wrong_day", [400, TODAY])
def test_a_handful_of_wrong_dates_does_not_shut_out_an_archive_that_follows(tmp_path, wrong_day):
    write(tmp_path, dated(wrong_day, 10), dated(0, 30), *archive(), retention="90d")
    assert held(tmp_path) == 60


def test_wrong_dates_that_are_scattered_expire_nothing_either(tmp_path):
    scattered = [dated(60 * number, 1) for number in range(2, 40)]
    write(tmp_path, *archive(daily=10), *scattered, retention="90d")
    assert held(tmp_path) == 238


@pytest.mark.parametrize(("daily", "enough"), [(1, 20), (10, 50), (100, 200)])
def test_a_stream_that_resumes_after_a_silence_expires_what_was_before(tmp_path, daily, enough):
    write(tmp_path, *archive(daily=daily), dated(400, enough), retention="90d")
    assert held(tmp_path) == enough


def test_a_sparse_archive_keeps_its_last_years(tmp_path):
    yearly = [dated(-365 * age, 1) for age in range(50, 0, -1)]
    write(tmp_path, *yearly, retention="1y")
    assert held(tmp_path) == 11


@pytest.mark.parametrize("correction", [edits(a=None), edits(day(19), a="text")])
def test_withdrawn_dates_do_not_move_the_cutoff(tmp_path, correction):
    before = cutoff(write(tmp_path, *archive(daily=10), period="month", retention="10d"))
    for number in range(12):
        name = f"typo{number}"
        (edit,) = correction.edits
        wrong = edits(day(29), **{name: "text"})
        withdrawal = edits()
        withdrawal.edits = [edit._replace(id=name)]
        write(tmp_path, wrong, withdrawal)
    with Store(tmp_path) as store, store.read() as state:
        assert state.cutoff == before
        assert state.now <= day(19)


def test_records_that_were_in_the_future_count_once_their_period_has_ended(tmp_path, machine):
    write(tmp_path, *(dated(TODAY + number, 10) for number in range(5, 15)), retention="2d")
    machine.wait(11 * DAY)
    assert cutoff(write(tmp_path)) == midnight(day(TODAY + 8))


@pytest.mark.parametrize("count", [1, 200])
def test_a_stream_that_has_fallen_quiet_expires_by_the_clock(tmp_path, machine, count):
    with Writer(write(tmp_path, dated(TODAY, count), retention="90d")) as writer:
        for expected in count, count, count, 0:
            machine.wait(30 * DAY)
            writer.commit([])
            assert held(tmp_path) == expected


def test_it_does_so_with_no_daemon_and_in_copies(tmp_path, machine):
    live = write(tmp_path / "live", dated(TODAY, 200), retention="90d")
    machine.wait(60 * DAY)
    write(live, dated(TODAY + 60, 2))
    machine.wait(31 * DAY)
    merge(tmp_path / "merged", [live])
    copy = write(backed_up(live, tmp_path / "copy"))
    assert [held(path) for path in (tmp_path / "merged", copy, write(live))] == [2, 2, 2]


def test_it_does_so_on_a_new_machine_each_week(tmp_path, machine):
    write(tmp_path, dated(TODAY, 200), retention="90d")
    for week in range(1, 14):
        machine.clock += 7 * DAY
        machine.uptime = HOUR
        assert held(write(tmp_path)) == (200 if week < 13 else 0)


def test_a_replayed_archive_does_not_expire_by_the_clock(tmp_path, machine):
    write(tmp_path, *archive(daily=10), dated(TODAY, 10), retention="90d")
    machine.wait(200 * DAY)
    assert held(write(tmp_path)) == 210


@pytest.mark.parametrize("jump", [10 * DAY, 4_000 * DAY, -4_000 * DAY])
def test_a_jump_of_the_clock_deletes_nothing(tmp_path, machine, jump):
    with Writer(write(tmp_path, dated(TODAY, 200), retention="90d")) as writer:
        machine.wait(85 * DAY)
        writer.commit([])
        machine.clock += jump
        writer.commit([])
        machine.wait(HOUR)
        writer.commit([])
    assert held(write(tmp_path)) == 200


def test_nor_do_a_few_records_that_such_a_clock_has_dated(tmp_path, machine):
    write(tmp_path, dated(TODAY, 200), retention="90d")
    machine.clock += 4_000 * DAY
    assert held(write(tmp_path, dated(TODAY + 4_000, 20))) == 220


def test_a_direct_write_that_has_expired_can_be_refused(tmp_path):
    with Store(write(tmp_path, dated(10, 100), retention="2d")) as store, store.read() as state:
        require_unexpired(state, edits(day(8), a="just in time"))
        for batch in edits(day(7), a="too old"), dated(7, 1):
            with pytest.raises(IneffectiveWrite, match="keeps nothing from before 2020-01-09"):
                require_unexpired(state, batch)
