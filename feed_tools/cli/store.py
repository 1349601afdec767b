"""`homefeed store`: preparing the source of truth."""

from typing import Annotated

import typer

from feed_tools.cli.running import err, out

app = typer.Typer()
group = typer.Typer(help="Set up or migrate the database.", no_args_is_help=True)
app.add_typer(group, name="store")


@group.command()
def setup(
    replicas: Annotated[
        int | None, typer.Option(min=1, help="Copies of each row in a new keyspace. By default 3, or one per node.")
    ] = None,
    kafka_replicas: Annotated[
        int | None, typer.Option(min=1, help="Copies of each record in new topics. By default 3, or one per broker.")
    ] = None,
    partitions: Annotated[
        int | None,
        typer.Option(min=1, max=4096, help="Of new topics: the most workers that share them. By default 32."),
    ] = None,
    replace_topics: Annotated[
        bool, typer.Option("--replace-topics", help="If the store's topics are lost, go on with new ones.")
    ] = False,
) -> None:
    """Create or migrate the store at HOMEFEED_STORE_URL, and its topics in Kafka. It is safe to run again."""
    from feed_server.app.core import open_store
    from feed_server.app.settings import read_settings

    settings = read_settings()
    if not settings.store_url:
        open_store(settings, may_begin=True).close()
        out.print(f"The SQLite store in {settings.data_dir} is ready.", soft_wrap=True)
        return
    import asyncio

    from rich.progress import Progress

    from feed_server.app.store_setup import SetupOptions, set_up_store

    options = SetupOptions(replicas, kafka_replicas, partitions, replace_topics)
    with Progress(console=err, transient=True) as bar:
        task = bar.add_task("Setting up", total=None)
        lines = asyncio.run(
            set_up_store(settings, options, lambda done, rows: bar.update(task, completed=done, total=rows))
        )
    open_store(settings, may_begin=True).close()
    out.print("\n".join(lines), soft_wrap=True)
