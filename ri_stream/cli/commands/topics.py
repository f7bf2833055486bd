import click

from ri_stream.cli.hits import print_hits
from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.query import filter_option, number_option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, printable, progress_bar
from ri_stream.query.topics.model import MAX_TOPICS, Topic
from ri_stream.query.view import View

TITLES_SHOWN = 3


@command("topics")
@target_options("SNAP")
@option("-k", "--topics", "k", type=click.IntRange(1, MAX_TOPICS), default=10, help="How many.")
@number_option(10, "How many words and documents to list for each.")
@filter_option
@option(
    "--open",
    "opened",
    metavar="ID",
    help="List the documents of the topic with this id, or with this rank.",
)
@json_option
def main(
    target: Target, k: int, n: int, filter: tuple[str, ...], opened: str | None, as_json: bool
) -> None:
    """Group a snapshot's documents, or its frequent words if it has no documents."""
    view = View.open(target.path)
    if opened is not None:
        with progress_bar() as progress:
            hits = view.topic(opened, k, n, progress=progress, filter=filter)
        if as_json:
            print_json(hits)
        else:
            print_hits(hits)
        return
    with progress_bar() as progress:
        topics = view.topics(k, n, progress, filter=filter)
    if as_json:
        print_json(topics)
        return
    if filter and not topics:
        click.echo("No document of the snapshot passes the filter.")
    members = "documents" if view.snapshot.info.documents else "words"
    for number, topic in enumerate(topics, 1):
        _print_topic(number, topic, members)


def _print_topic(number: int, topic: Topic, members: str) -> None:
    click.echo(f"Topic {number} ({members}: {topic.size:,})")
    click.echo(f"  id         {topic.id}")
    click.echo(f"  words      {printable(', '.join(topic.words))}")
    if topic.documents:
        click.echo(f"  documents  {printable(', '.join(topic.documents))}")
    titles = list(dict.fromkeys(hit.title for hit in topic.hits if hit.title))
    if titles:
        click.echo(f"  titles     {printable('; '.join(titles[:TITLES_SHOWN]))}")
