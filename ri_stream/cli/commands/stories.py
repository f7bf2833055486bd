import logging

import click

from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.query import filter_option, number_option, span_options
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, print_table, printable, progress_bar
from ri_stream.errors import UsageError
from ri_stream.query.stories.listing import Story, headline
from ri_stream.query.view import View

log = logging.getLogger(__name__)

EXAMPLES_SHOWN = 2


@command("stories")
@target_options("INDEX")
@span_options
@filter_option
@number_option(10, "How many stories to list, or documents with --open.")
@option("--open", "opened", metavar="ID", help="List the documents of the story with this id.")
@json_option
def main(
    target: Target,
    since: str | None,
    until: str | None,
    filter: tuple[str, ...],
    n: int,
    opened: str | None,
    as_json: bool,
) -> None:
    """List what has happened: groups of documents that are alike, and unlike earlier ones.

    By default the span is the last day, or the last 500 documents if those go back further.
    """
    view = View.open(target.path)
    if opened is not None:
        if since or until or filter:
            raise UsageError(
                "--open shows a whole story.", "Leave out --since, --until and --filter."
            )
        _open(view, opened, n, as_json)
        return
    with progress_bar() as progress:
        found = view.stories(since, until, n, filter, progress)
    if found.warning:
        log.warning("%s", found.warning)
    if as_json:
        print_json(found.stories)
        return
    log.info("Stories from %s%s.", found.since, f" until {found.until}" if found.until else " on")
    if not found.stories and not found.warning:
        click.echo("No group of documents stands out from the earlier ones.")
    for story in found.stories:
        _print_heading(story)
        _print_examples(story)


def _open(view: View, id: str, n: int, as_json: bool) -> None:
    with progress_bar() as progress:
        story = view.story(id, n, progress=progress)
    if as_json:
        print_json(story)
        return
    _print_heading(story)
    print_table([(hit.time, hit.id, headline(hit)) for hit in story.hits])


def _print_heading(story: Story) -> None:
    click.echo(f"{story.id}  {click.style(printable(story.title), bold=True)}")
    count = f"{story.count:,}"
    if story.total > story.count:
        count += f" of {story.total:,}"
    click.echo(f"  score {story.score:.1f}, {count} documents, first seen {story.first_seen}")
    click.echo(f"  terms: {printable(', '.join(story.terms))}")


def _print_examples(story: Story) -> None:
    """The first headline is the story's title."""
    headlines = list(dict.fromkeys(map(headline, story.hits)))
    for each in headlines[1 : 1 + EXAMPLES_SHOWN]:
        click.echo(f"  also:  {printable(each)}")
