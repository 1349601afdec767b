"""Opens the directory or the bucket that holds models, the event log and media."""

import os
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

    # boto3 reads only the first of these, and AWS's other tools the second.
    region = os.environ.get("AWS_DEFAULT_REGION") or os.environ.get("AWS_REGION") or None
    with closing(BucketBlobs(settings.blob_url, settings.blob_endpoint, region)) as bucket:
        yield bucket
