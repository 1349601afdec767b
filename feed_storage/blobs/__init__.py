"""Whole files by key: what models, the event log and media need of a directory or a bucket."""

from feed_storage.blobs.contract import Blobs
from feed_storage.blobs.files import FileBlobs

__all__ = ["Blobs", "FileBlobs"]
