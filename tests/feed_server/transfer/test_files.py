import gzip
import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from feed_server.transfer.files import ImportFile
from feed_server.transfer.rows import KINDS, Rules, parse_row
from feed_server.transfer.times import parse_time
from feed_storage.errors import Invalid

TIME = 1_706_693_400_000  # 2024-01-31T09:30:00Z
POST = ("007", "author", TIME, "Café, open", 2, '{"a":1}', "", "8", False, None, None, None)
HEADER = "post_id,author_id,created_at,text,audience,attributes,reply_to_post_id"
ROW = '007,author,2024-01-31T09:30:00Z,"Café, open",followers,"{""a"":1}",8'
RECORD = {
    "post_id": "007",
    "author_id": "author",
    "created_at": TIME,
    "text": "Café, open",
    "audience": "AUDIENCE_FOLLOWERS",
    "attributes": {"a": 1},
    "reply_to_post_id": 8.0,
    "deleted_at": None,
}


def read(path, kind="posts"):
    kind, rows = KINDS[kind], []
    for line, cells in ImportFile(path, kind.required, kind.optional).rows():
        try:
            rows.append((line, str(cells) if isinstance(cells, Invalid) else parse_row(kind, cells, Rules(TIME, ()))))
        except Invalid as fault:
            rows.append((line, str(fault)))
    return rows


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"{HEADER}\n{ROW}", 2),
        (f"\ufeff{HEADER}\r\n\r\n,,,,,,\r\n{ROW}\r\n\r\n", 4),
        (f"Posts, exported\n\n{HEADER},other\n{ROW},x\n", 4),
        (f"{HEADER}\r{HEADER}\r{ROW}\r", 3),
        (HEADER.replace(",", ", ") + '\n007, author, 1706693400, "Café, open", followers, {"a":1}, 8', 2),
        (
            "Post ID;authorId; CREATED_AT ;Text;Audience;Attributes;Reply-To-Post-Id;deleted_at\n"
            '007;author;2024-01-31 10:30+01:00;Café, open;FOLLOWERS;{"a":1};8;NULL',
            2,
        ),
        (HEADER.replace(",", "\t") + '\n007\tauthor\t1706693400000\tCafé, open\tFollowers\t{"a":1}\t8', 2),
        (f"\n{json.dumps(RECORD)}\n\n", 2),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, text, line, pack):
    (tmp_path / "posts").write_bytes(pack(text.encode()))
    assert read(tmp_path / "posts") == [(line, POST)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_keeps_its_types(tmp_path, pack):
    path = tmp_path / "posts"
    pq.write_table(pa.Table.from_pylist([RECORD | {"created_at": datetime.fromtimestamp(TIME / 1000, UTC)}]), path)
    path.write_bytes(pack(path.read_bytes()))
    assert read(path) == [(1, POST)]


def test_a_json_id_too_large_for_a_double_is_exact(tmp_path):
    (tmp_path / "mutes").write_text('{"account_id": 9007199254740993, "target_id": 1}')
    assert read(tmp_path / "mutes", "mutes") == [(1, ("9007199254740993", "1", None, None, False))]


def test_lines_are_counted_through_cells_that_span_several(tmp_path):
    (tmp_path / "posts").write_text('post_id,author_id,created_at,text\n1,a,2024-01-31,"one\ntwo"\n\n2,,2024-01-31,\n')
    [(first, values), second] = read(tmp_path / "posts")
    assert (first, values[3], second) == (2, "one\ntwo", (5, "author_id: must not be empty"))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1,a,2024-01-31,text,family,,", "audience: 'family' is neither"),
        (b"1,a,2024-01-31,cut sho", "has 4 cells"),
        (b"1,a,2024-01-31,an unquoted, comma,public,,8", "has 8 cells"),
        (b'1,a,2024-01-31,"open,public,,\n2,a,2024-01-31,,,,', "left open"),
        (b"1,a,2024-01-31,caf\xe9,public,,", "not UTF-8"),
        (b"1,a,2024-01-31,text,public,{a},", "attributes: must be JSON"),
        (b"1,a,2024-01-31," + b"x" * 200_000 + b",public,,", "text: 200,000 bytes is over the limit"),
        (b"1,a,,text,public,,", "created_at: must not be empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_has_its_line_and_cause(tmp_path, row, cause):
    (tmp_path / "posts").write_bytes(HEADER.encode() + b"\n" + row)
    [(line, fault)] = read(tmp_path / "posts")
    assert line == 2
    assert cause in fault


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "has no column"),
        (b"post_id,author,created_at\n", "has no column author_id;"),
        (b"post_id,Post ID,author_id,created_at\n", "two columns named post_id"),
        (HEADER.encode("utf-16"), "not UTF-8"),
        (b'[{"post_id": 1}]', "one JSON array"),
        (gzip.compress(f"{HEADER}\n{ROW}".encode())[:-10], "can't be read"),
        (b"PAR1 and no more", "can't be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "posts").write_bytes(content)
    with pytest.raises(Invalid, match=f"posts: .*{cause}"):
        read(tmp_path / "posts")


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31 09:30",
        "2024-01-31T04:30:00-0500",
        "2024-01-31 09:30:00 UTC",
        "2024/01/31 9:30",
        "31.01.2024 09:30",
        "1/31/2024 9:30 AM",
        "Wed, 31 Jan 2024 09:30:00 GMT",
        "Wed Jan 31 2024 11:30:00 GMT+0200",
        "1706693400",
        "1706693400.0",
        "1706693400000",
    ],
)
def test_spellings_of_one_time(text):
    assert parse_time("created_at", text) == TIME


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2024", "more than one date"),
        ("31 January", "more than one date"),
        ("09:30", "more than one date"),
        ("2024-01-31 09:30 CST", "time zone"),
        ("1706693400000000", "too large"),
        ("1.70669E+12", "not a time"),
        ("1999-12-31", "before 2000"),
        ("45322", "before 2000"),
        ("soon", "not a time"),
    ],
)
def test_a_time_is_never_guessed(text, cause):
    with pytest.raises(Invalid, match=cause):
        parse_time("created_at", text)
