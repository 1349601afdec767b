from feed_server.app.upkeep import open_eraser
from feed_tools.importing.stage import open_stage


async def test_no_file_holds_staged_text_even_while_the_import_runs(tmp_path):
    async with open_stage(tmp_path / "importing", lambda: None) as stage:
        # Several times SQLite's cache, so that most of it has gone to the disk.
        await stage.add("faults", [(0, "posts", line, "secret " * 1000) for line in range(2000)])
        assert await stage.rows("SELECT count(*) FROM faults WHERE cause LIKE 'secret %'") == [(2000,)]
        assert [path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()] == [0]


async def test_the_eraser_removes_a_stage_that_the_first_release_left(core):
    left = core.settings.data_dir / "importing" / "stage.sqlite"
    left.parent.mkdir()
    left.write_text("secret")
    open_eraser(core)
    assert not left.exists()
