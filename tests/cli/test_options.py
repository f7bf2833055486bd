"""Flags, variables and TOML keys are one option, and failures have their exit statuses."""

import json
import os
import threading
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from ri_stream import Index
from ri_stream.cli.main import COMMANDS, group
from ri_stream.cli.options.core import Duration, key_of
from ri_stream.cli.options.target import target_options
from ri_stream.errors import UsageError
from tests.support import cli, cli_json


@pytest.fixture(autouse=True)
def no_inherited_options(monkeypatch):
    for command in COMMANDS:
        for option in options_of(command):
            monkeypatch.delenv(option.envvar, raising=False)


@pytest.fixture
def parse(tmp_path):
    """The values that a command would be called with."""

    def values(name, *arguments, toml=None):
        if toml is not None:
            (tmp_path / "a.toml").write_bytes(toml.encode() if isinstance(toml, str) else toml)
            arguments = (*arguments, "--config", str(tmp_path / "a.toml"))
        root = click.Context(group)
        return group.get_command(root, name).make_context(name, list(arguments), root).params

    return values


def options_of(name):
    params = group.get_command(click.Context(group), name).params
    return [param for param in params if isinstance(param, click.Option)]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_help_a_variable_and_a_key_of_its_own(name):
    options = options_of(name)
    assert len({key_of(option.opts) for option in options}) == len(options)
    for option in options:
        assert option.help
        assert option.envvar == "RI_STREAM_" + key_of(option.opts).upper().replace("-", "_")
    assert CliRunner().invoke(group, [name, "--help"]).exit_code == 0


def test_the_list_of_commands_has_whole_summaries():
    assert "..." not in CliRunner().invoke(group, ["--help"]).output.partition("Commands:")[2]


def test_a_flag_outranks_a_variable_a_table_and_a_top_key_in_turn(parse, monkeypatch):
    top = 'index = "a"\nmin_count = 1\n'
    table = top + "[snapshot]\nmin-count = 2\n[run]\nmin-count = 9\n"
    assert parse("snapshot", toml=top)["min_count"] == 1
    assert parse("snapshot", toml=table)["min_count"] == 2
    monkeypatch.setenv("RI_STREAM_MIN_COUNT", "3")
    assert parse("snapshot", toml=table)["min_count"] == 3
    assert parse("snapshot", "--min-count", "4", toml=table)["min_count"] == 4


def test_the_three_spellings_give_the_same_values(parse, monkeypatch):
    flags = "--index a --eval b --eval c --snapshot-every 90 --skip-bad-records --no-subwords"
    toml = 'index="a"\neval=["b","c"]\nsnapshot-every=90\nskip-bad-records=true\nsubwords=false'
    by_flag = parse("run", *flags.split())
    assert parse("run", toml=toml) == by_flag
    variables = {"INDEX": "a", "EVAL": "b:c", "SNAPSHOT_EVERY": "1.5m", "SKIP_BAD_RECORDS": "true"}
    for name, value in (variables | {"SUBWORDS": "0"}).items():
        monkeypatch.setenv(f"RI_STREAM_{name}", value)
    assert parse("run") == by_flag


def test_one_file_serves_commands_with_different_options(parse):
    assert parse("status", toml='\ufeffindex = "a"\r\ntopic = "news"\r\n')["index"].name == "a"


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("min-cuont = 2", "unknown key min-cuont"),
        ("[snapshto]\nrank = 2", "unknown key snapshto"),
        ('[snapshot]\ntopic = "a"', "unknown key topic"),
        ("rank = ", "is not TOML"),
        (b'out = "\xe9"', "is not TOML"),
    ],
)
def test_a_mistake_in_the_file_is_named(parse, toml, message):
    with pytest.raises(UsageError, match=message):
        parse("snapshot", "--index", "a", toml=toml)


@pytest.mark.parametrize("value", ["0", "2.5", "true", "[1]"])
def test_a_value_in_the_file_meets_the_flags_checks(parse, value):
    with pytest.raises(click.BadParameter):
        parse("snapshot", "--index", "a", toml=f"min-count = {value}")


def test_durations_take_units():
    spelt = ["90", "250ms", "30s", "1.5m", "2 h", "1d"]
    assert list(map(Duration(), spelt)) == [90, 0.25, 30, 90, 7200, 86400]
    for wrong in ("-1", "soon", "1q", ""):
        with pytest.raises(click.BadParameter):
            Duration()(wrong)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "Usage"),
        ("stauts", 2, "No such command"),
        ("status", 2, "--index"),
        ("status --index nowhere", 1, "There is no index at nowhere"),
        ("status --config nothing.toml", 1, "nothing.toml: No such file"),
    ],
)
def test_a_failure_is_a_status_and_a_sentence_on_standard_error(
    tmp_path, arguments, status, message
):
    done = cli(*arguments.split(), status=status, cwd=tmp_path)
    assert (done.stdout, message in done.stderr) == ("", True)


def test_variables_and_the_file_reach_the_index(tmp_path):
    (tmp_path / "a.toml").write_text('[ingest]\npreset = "window"\n')
    variables = {"RI_STREAM_CONFIG": "a.toml", "RI_STREAM_INDEX": "index", "RI_STREAM_SEED": "7"}
    where = {"cwd": tmp_path, "env": os.environ | variables}
    cli("ingest", "-", input="one two\n", **where)
    settings = cli_json("status", **where)["settings"]
    assert (settings["preset"], settings["seed"]) == ("window", 7)


def test_an_error_is_json_when_logs_are(tmp_path):
    done = cli("status", "--index", tmp_path / "no\nwhere", "--log-format", "json", status=1)
    assert json.loads(done.stderr)["level"] == "error"


def test_a_negated_or_misspelt_key_is_given_its_right_spelling(parse):
    for line, advice in (("no-subwords = true", "subwords = false"), ("mincount = 1", "min-count")):
        with pytest.raises(UsageError, match=advice):
            parse("snapshot", "--index", "a", toml=line)


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"demo", "produce", "merge", "subtract"}))
def test_every_command_on_one_index_takes_it_as_an_option(name):
    assert "index" in {key_of(option.opts) for option in options_of(name)}


@pytest.mark.parametrize(
    ("arguments", "variable", "expected"),
    [
        (["there", "a"], None, ("there", "a")),
        (["--index", "flag", "there", "a"], None, ("flag", "there", "a")),
        (["a", "b"], "variable", ("variable", "a", "b")),
        (["there"], "variable", ("variable", "there")),
        (["there", "a"], "variable", ("there", "a")),
    ],
)
def test_a_typed_path_outranks_a_configured_index(
    tmp_path, monkeypatch, arguments, variable, expected
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "there").mkdir()
    if variable:
        monkeypatch.setenv("RI_STREAM_INDEX", variable)
    command = click.command()(target_options("SNAP WORD...", 1, None)(lambda target: target))
    target = command(arguments, standalone_mode=False)
    assert (str(target.path), *target.arguments) == expected


def test_a_snapshots_minimum_count_does_not_filter_neighbours(parse, monkeypatch):
    monkeypatch.setenv("RI_STREAM_MIN_COUNT", "50")
    assert parse("similar", toml="min-count = 50")["min_neighbour_count"] == 0
    assert parse("similar", "--min-count", "7")["min_neighbour_count"] == 7


@pytest.mark.parametrize("as_options", [False, True])
def test_the_index_and_the_output_are_arguments_or_options(tmp_path, monkeypatch, as_options):
    def run(name, index, *arguments, out=None):
        words = ["--index", index] if as_options and name != "merge" else [index]
        words += arguments
        if out:
            words += ["--out", out] if as_options else [out]
        done = CliRunner().invoke(group, [name, *words], catch_exceptions=False)
        assert done.exit_code == 0, done.output

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ri_stream.cli.commands.ingest.stop_on_signals", threading.Event)
    Path("a.csv").write_text("id,text\n1,the cat eats fish\n2,the dog eats fish\n")
    run("ingest", "index", "a.csv", "--id-field", "id")
    run("backup", "index", out="copy")
    run("forget", "index", "2")
    run("snapshot", "index", "--min-count", "1")
    run("export", "index", "--to", "jsonl", out="vectors.jsonl")
    run("split", "index", "--shards", "2", out="shards")
    run("merge", "shards/shard-0", "shards/shard-1", out="whole")
    run("backup", "index", out="later")
    run("subtract", "index", "later", out="nothing")
    assert [Index.open(name).status()["samples"] for name in ("copy", "whole", "nothing")] == [
        2,
        1,
        0,
    ]
    assert len(Path("vectors.jsonl").read_text().splitlines()) == 4


@pytest.mark.parametrize("first", ["folder", "a.txt", "mistyped.txt", "-"])
def test_a_source_is_never_taken_for_a_new_index(tmp_path, monkeypatch, first):
    monkeypatch.chdir(tmp_path)
    Path("folder").mkdir()
    for name in "a.txt", "folder/b.txt":
        Path(name).write_text("some text\n")
    done = CliRunner().invoke(group, ["ingest", first, "a.txt"])
    assert done.exit_code == 2 and "--index" in done.output
    assert not list(tmp_path.rglob("data.mdb"))
