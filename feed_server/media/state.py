"""What is known of each upload, shared by all servers, and the keys of its blobs. Accounts are numbers here."""

import re
import secrets
from collections.abc import Callable
from enum import IntEnum

from msgspec import Struct, msgpack

from feed_storage.errors import NotFound
from feed_storage.records.media import MediaKind, Rendition
from feed_storage.store.contract import Documents
from feed_storage.store.documents import update_document

ORIGINAL = "original"
# Two indexes, kept as the names of empty blobs: uploads by when to sweep them, and videos that wait for processing by
# age.
DUE = "uploads/due/"
WAITING = "uploads/waiting/"

_ID = re.compile(r"[0-9]{1,19}-[0-9a-f]{32}")


class UploadState(IntEnum):
    """The numbers are the API's."""

    UPLOADING = 1
    PROCESSING = 2
    READY = 3
    FAILED = 4


class Upload(Struct, frozen=True, omit_defaults=True):
    id: str
    kind: MediaKind
    size: int
    created: int
    state: UploadState = UploadState.UPLOADING
    # The content type that was detected in the file, once it has been read.
    content_type: str = ""
    renditions: tuple[Rendition, ...] = ()
    cause: str = ""
    # Identifies the call that is creating the upload's post, before that post has an ID. `claimed` is when it began.
    claim: bytes = b""
    claimed: int = 0
    post: int = 0
    # If `PutPost` claimed it: its post's external ID, by which any later version may name it.
    external_id: str = ""


def new_id(account: int) -> str:
    return f"{account}-{secrets.token_hex(16)}"


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def owner(upload_id: str) -> int:
    return int(upload_id.partition("-")[0])


def account_folder(account: int) -> str:
    return f"media/{account}/"


def folder(upload_id: str) -> str:
    return f"{account_folder(owner(upload_id))}{upload_id}/"


def unused_folder(account: int) -> str:
    """Has an empty blob for each upload that no post has taken yet."""
    return f"{account_folder(account)}unused/"


def unused_key(upload_id: str) -> str:
    return unused_folder(owner(upload_id)) + upload_id


def listed_key(prefix: str, time: int, upload_id: str) -> str:
    return f"{prefix}{time:013d}.{upload_id}"


def listed_id(key: str) -> str:
    return key.rpartition(".")[2]


def no_such_upload() -> NotFound:
    return NotFound(
        "upload_id: no such upload; it may be another account's, or have been cleared or deleted with its post"
    )


class UploadRecords:
    def __init__(self, documents: Documents) -> None:
        self.documents = documents

    async def add(self, upload: Upload) -> None:
        await self.documents.swap(_name(upload.id), None, msgpack.encode(upload))

    async def find(self, upload_id: str) -> Upload | None:
        return _decode(await self.documents.get(_name(upload_id))) if is_id(upload_id) else None

    async def was_deleted(self, upload_id: str) -> bool:
        """Unlike an upload that never existed, a deleted one leaves an empty document."""
        return is_id(upload_id) and await self.documents.get(_name(upload_id)) == b""

    async def get(self, upload_id: str) -> Upload:
        if upload := await self.find(upload_id):
            return upload
        raise no_such_upload()

    async def change(self, upload_id: str, changed: Callable[[Upload], Upload | None]) -> Upload | None:
        """Returns the upload after the change, or None if it is gone. `changed` deletes it by returning None."""
        if not is_id(upload_id):
            return None
        update = await update_document(
            self.documents, _name(upload_id), _decode, _encode, lambda old: changed(old) if old else None
        )
        return update.new


def _decode(stored: bytes | None) -> Upload | None:
    return msgpack.decode(stored, type=Upload) if stored else None


def _encode(upload: Upload | None) -> bytes:
    """Documents can't be deleted, so an upload that is gone leaves an empty one."""
    return msgpack.encode(upload) if upload else b""


def as_upload(name: str, value: bytes) -> Upload | None:
    """The upload in a shared document, unless it is another kind of document or the upload is gone."""
    return msgpack.decode(value, type=Upload) if value and name.startswith(_name("")) else None


def _name(upload_id: str) -> str:
    return f"upload/{upload_id}"
