"""What is known of an account beside its ID."""

from enum import IntEnum

from msgspec import Struct


class Kind(IntEnum):
    """The numbers are the API's."""

    PERSON = 1
    PAGE = 2
    GROUP = 3


class Profile(Struct, frozen=True, omit_defaults=True, gc=False, cache_hash=True):
    kind: Kind = Kind.PERSON
    display_name: str = ""
    avatar_url: str = ""
    # Only the backend makes its followers. A protected group is closed: its posts are for its members.
    protected: bool = False
    no_recommendations: bool = False
    suspended: bool = False
    deleted: bool = False

    @property
    def is_gone(self) -> bool:
        return self.suspended or self.deleted

    @property
    def is_closed(self) -> bool:
        return self.protected and self.kind is Kind.GROUP


NO_PROFILE = Profile()
