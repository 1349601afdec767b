import pytest

from feed_storage.errors import Invalid
from feed_storage.records.entries import Entries
from feed_tools.importing.tag_cells import parse_tags


@pytest.mark.parametrize(
    "cell",
    [f"Rust{between}New York" for between in (",", ", ", ";", " | ", "\r\n")]
    + ['{rust,NULL,"New York"}', '["Rust", null, "", "new york"]', "['rust', 'new york']", "['rust' 'new york']"]
    + ['c("rust", "new york")', "[rust, new york]", "#Rust #New York", "rust,new york,RUST,"],
)
def test_tags_are_told_apart(cell):
    assert parse_tags(cell) == ("rust", "new york")


@pytest.mark.parametrize("cell", ["", "{}", "[]", "{NULL}"])
def test_a_cell_may_have_no_tags(cell):
    assert parse_tags(cell) == ()


@pytest.mark.parametrize("cell", ['["rust"', '[{"name": "rust"}]', "{rust", "a" * 101])
def test_a_bad_cell_is_refused(cell):
    with pytest.raises(Invalid, match="tags: "):
        parse_tags(cell)


async def test_an_import_fills_in_language_and_tags_and_only_a_later_row_changes_them(load, post, core):
    async def stands():
        stored = await post("1")
        return stored.language, stored.tags

    await load(posts="post_id,author_id,created_at,text\n1,a,2024-01-01,#Old")
    assert await stands() == ("", ("old",))
    header = "post_id,author_id,created_at,text,language,tags,updated_at"
    await load(posts=f'{header}\n1,a,2024-01-01,#Old,en_US,"{{a,b}}",')
    await load(posts=f"{header}\n1,a,2024-01-01,#new,de,c,")
    assert await stands() == ("en-US", ("a", "b", "old"))
    await load(posts=f"{header}\n1,a,2024-01-01,#new,NULL,c,2024-01-02")
    assert await stands() == ("", ("c", "new"))
    assert [len(Entries.unpack(each)) for each in await core.caches.tag_lists.newest(["old", "new"])] == [0, 1]
