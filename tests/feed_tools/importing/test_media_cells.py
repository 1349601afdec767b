import pytest

from feed_storage.errors import Invalid
from feed_storage.records.media import Media, MediaKind, Rendition
from feed_tools.importing.media_cells import parse_media

PHOTO, CLIP = "https://cdn.example/w_300,h_200/a.JPG?v=1", "http://cdn.example/b.mp4"


@pytest.mark.parametrize(
    "cell",
    [f"{PHOTO}{between}{CLIP}" for between in (" ", "\r\n", ",", ", ", ";", " | ")]
    + [f'["{PHOTO}", {{"url": "{CLIP}", "kind": null}}]', f'{{"{PHOTO}",NULL,{CLIP}}}']
    + [f"['{PHOTO}', '{CLIP}']", f"['{PHOTO}' '{CLIP}']", f'c("{PHOTO}", "{CLIP}")']
    + [rf'{{"{{\"url\": \"{PHOTO}\"}}","{{\"url\": \"{CLIP}\"}}"}}'],
)
def test_urls_are_told_apart(cell):
    found = [(media.kind, media.renditions[0].location) for media in parse_media(cell)]
    assert found == [(MediaKind.IMAGE, PHOTO), (MediaKind.VIDEO, CLIP)]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("a.jpg", "whole http or https URL"),
        ("javascript:alert(1)//a.jpg", "whole http or https URL"),
        ("https://name:secret@cdn.example/a.jpg", "no password"),
        ("https://cdn.example/a", "give the kind"),
        (f"[{PHOTO}", "JSON list"),
        ('{"url": "https://cdn.example/a", "kind": "audio"}', "neither image nor video"),
        (f"{PHOTO} " * 11, "over the limit of 10"),
    ],
)
def test_a_bad_cell_names_its_cause(cell, cause):
    with pytest.raises(Invalid, match=cause):
        parse_media(cell)


async def test_imported_media_is_ready_at_once(load, post):
    cell = '[{"url": "https://cdn.example/7", "kind": "Video", "width": 640, "description": "Surf"}]'.replace('"', '""')
    await load(
        posts=f"""
            post_id,author_id,created_at,repost_of_post_id,deleted_at,media
            with,a,2024-01-01,,,"{cell}"
            without,a,2024-01-01,,,NULL
            shared,b,2024-01-02,with,,{CLIP}
            gone,a,2024-01-01,,2024-01-02,{CLIP}
        """
    )
    rendition = Rendition("original", "https://cdn.example/7", width=640)
    assert (await post("with")).media == (Media(MediaKind.VIDEO, "", (rendition,), "Surf"),)
    assert [(await post(name)).media for name in ("without", "shared", "gone")] == [()] * 3
