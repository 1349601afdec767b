"""Opens the directory or the bucket that holds models, the event log and media."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from feed_server.app.settings import Settings
from feed_storage.blobs import Blobs, FileBlobs


@contextmanager
def open_blobs(settings: Settings) -> Iterator[Blobs]:
    if not settings.blob_url:
        yield FileBlobs(settings.data_dir)
        return
    from feed_storage.blobs.bucket import BucketBlobs

    with closing(BucketBlobs(settings.blob_url, settings.blob_endpoint)) as bucket:
        yield bucket
