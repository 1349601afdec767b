"""`homefeed store`: preparing the source of truth."""

from typing import Annotated

import typer

from feed_tools.cli.running import out

app = typer.Typer()
group = typer.Typer(help="Prepare the source of truth.", no_args_is_help=True)
app.add_typer(group, name="store")


@group.command()
def setup(
    replicas: Annotated[
        int | None, typer.Option(min=1, help="Copies of each row in a new keyspace. By default 3, or one per node.")
    ] = None,
) -> None:
    """Create the keyspace and tables at HOMEFEED_STORE_URL, or migrate them. It is safe to run again."""
    from feed_server.app.core import open_store
    from feed_server.app.settings import read_settings
    from feed_storage.store.cql_url import parse_url

    settings = read_settings()
    if not settings.store_url:
        open_store(settings, may_begin=True).close()
        out.print(f"The SQLite store in {settings.data_dir} is ready.", soft_wrap=True)
        return
    from feed_storage.store.cql.schema import FORMAT_VERSION, set_up

    url = parse_url(settings.store_url)
    found = set_up(url, replicas)
    open_store(settings, may_begin=True).close()
    done = (
        "was up to date" if found == FORMAT_VERSION else f"was migrated from format {found}" if found else "is set up"
    )
    out.print(f"The store at {url} {done}, and has format {FORMAT_VERSION}.", soft_wrap=True)
