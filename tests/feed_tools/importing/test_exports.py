"""What databases, data frames and spreadsheets write gives the same rows as a clean file."""

import csv
import io
import json
import random
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from feed_storage.errors import Invalid

SAMPLES = Path(__file__).parent / "samples"
CLEAN = SAMPLES / "clean.csv"
COLUMNS = "post_id,author_id,created_at,text,audience,reply_to_post_id,deleted_at,media,attributes"
TABS = "post_id\tauthor_id\tcreated_at\taudience\ttext\n"


def comparable(checked):
    """Programs space their JSON differently, and the samples' ObjectIds are the clean IDs with zeros in front."""
    rows = checked.rows()
    for row in rows:
        row["attributes"] = json.loads(row["attributes"] or "null")
        row["post"], row["target"] = (row[name] and row[name].removeprefix("0" * 23) for name in ("post", "target"))
    return rows


def with_texts(top, texts, separator="\t"):
    return top + "".join(
        separator.join([str(number), "a", "2025-01-01T00:00:00Z", "public", text]) + "\n"
        for number, text in enumerate(texts)
    )


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("[mp]*")), ids=lambda path: path.name)
async def test_a_databases_export(read, path):
    options = {"header": COLUMNS} if "no-header" in path.name else {}
    options |= {"column": "_id=post_id"} if "mongo" in path.name else {}
    clean = comparable(await read(posts=CLEAN))
    assert [row["text"][:5] for row in clean] == ['"Big ', "For m", "Mine ", "Two\nl", "From ", ""]
    assert comparable(await read(posts=path, **options)) == clean


async def test_each_kind_of_file_finds_its_own_table_in_one_dump(read):
    checked = await read(accounts=SAMPLES / "postgres-dump.txt", posts=SAMPLES / "postgres-dump.txt")
    assert (checked.column("accounts", "protected"), len(checked.rows())) == ([False, True], 6)


async def test_tables_that_look_alike_are_told_apart_by_name_or_refused(read):
    block = "COPY public.{} (account_id, target_id) FROM stdin;\na\t{}\n\\.\n"
    dump = block.format("blocks", "b") + block.format("silenced", "c")
    assert (await read(blocks=dump)).column("blocks", "target") == ["b"]
    with pytest.raises(Invalid, match="several tables"):
        await read(mutes=dump)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "NaN": lambda frame, path: frame.to_csv(path, na_rep="NaN"),
    "decimal commas": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "US dates": lambda frame, path: frame.to_csv(path, date_format="%m/%d/%Y %I:%M %p"),
    "json lines": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json array": lambda frame, path: frame.to_json(path, orient="records", date_format="iso", indent=2),
    "json.dumps": lambda frame, path: path.write_text(
        "\n".join(json.dumps(row, default=str) for row in frame.to_dict("records"))
    ),
    "parquet": lambda frame, path: (
        frame.drop(columns="attributes")
        .assign(attributes=frame.attributes.map(json.dumps, na_action="ignore"))
        .to_parquet(path, index=True)
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
async def test_a_data_frame(read, tmp_path, writer):
    frame = pd.read_csv(CLEAN, parse_dates=["created_at", "deleted_at"])
    assert frame.reply_to_post_id.dtype == float
    frame["media"] = frame.media.fillna("").str.split()
    frame["attributes"] = frame.attributes.map(json.loads, na_action="ignore")
    WRITERS[writer](frame, tmp_path / "frame")
    assert comparable(await read(posts=tmp_path / "frame")) == comparable(await read(posts=CLEAN))


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        # As R's write.csv and phpMyAdmin write: they quote every text, so that a bare word is a missing value.
        (
            '"","post_id","author_id","created_at","text","reply_to_post_id"\n'
            '"1",1e+05,"a",2025-01-01,"NA",NA\n"2",2,"a",2025-01-01,NA,1e+05\n',
            ["NA", ""],
        ),
        (
            '"post_id","author_id","created_at","text","reply_to_post_id"\n'
            '"100000","a","2025-01-01","NULL",NULL\n"2","a","2025-01-01",NULL,"100000"\n',
            ["NULL", ""],
        ),
        (
            "\ufeffsep=;\r\npost_id;author_id;created_at;text;reply_to_post_id;is_deleted\r\n"
            '="100000";a;01.01.2025;NULL;;FALSE\r\n2;a;01.01.2025;;100000;FALSCH\r\n',
            ["NULL", ""],
        ),
    ],
)
async def test_a_missing_value_is_told_from_a_text(read, content, texts):
    checked = await read(posts=content)
    found = [(row["post"], row["text"], row["target"], row["deleted"]) for row in checked.rows()]
    assert found == [("100000", texts[0], None, None), ("2", texts[1], "100000", None)]


@pytest.mark.parametrize("middle", ["For followers", "C:\\Users"])
async def test_quotes_in_a_tab_file_swallow_no_row(read, middle):
    texts = ['"Big screens', middle, 'Mine is 27"']
    assert (await read(posts=with_texts(TABS, texts))).column("posts", "text") == texts


async def test_quotes_in_a_comma_file_swallow_no_row(read):
    texts = ['"Big screens', "For followers", 'Mine is 27"']
    content = with_texts(TABS.replace("\t", ","), texts, ",")
    checked = await read(posts=content)
    assert not checked.tables["posts"]
    assert "look like rows of their own; pass --format" in checked.faults[2]
    assert (await read(posts=content, format="plain")).column("posts", "text") == texts
    assert len((await read(posts=content, format="csv")).rows()) == 1


@pytest.mark.parametrize("rows", ['1,a,2025-01-01,"C:\\\n2,a,2025-01-01,27",\n', '1,a,1/2/25,"Big\n2,a,1/2/25,27"\n'])
async def test_short_rows_are_not_swallowed_either(read, rows):
    assert "look like rows" in (await read(posts=f"post_id,author_id,created_at,text,note\n{rows}")).faults[2]


async def test_a_text_before_the_time_swallows_no_row(read):
    rows = '1,a,"Big, wide,2025-01-01\n2,a,Mine is 27",2025-01-01\n'
    assert "look like rows" in (await read(posts=f"post_id,author_id,text,created_at\n{rows}")).faults[2]


async def test_prose_with_commas_is_not_taken_for_rows(read):
    text = "Trips\nRome, Paris, in 2019, Oslo\nSee you, all, 3 May 2025, at noon"
    posts, accounts = (
        f'post_id,author_id,created_at,text\n1,a,2025-01-01,"{text}"',
        'account_id,bio\na,"Hi\nCook, reader"',
    )
    assert (await read(posts=posts, accounts=accounts)).column("posts", "text") == [text]


async def test_a_text_that_imitates_a_row_does_not_become_one(read):
    content = with_texts(TABS, ['"She said ""hi"""', '"Hello\n9\tb\t2025-01-01\tpublic\tforged"'])
    checked = await read(posts=content)
    assert ([row["post"] for row in checked.tables["posts"]], list(checked.faults)) == (["0"], [3])


@pytest.mark.parametrize(("cell", "as_copy", "as_csv"), [('"Hi"', '"Hi"', "Hi"), (r"C:\new", "C:\new", r"C:\new")])
async def test_a_tab_file_that_reads_two_ways_needs_the_option(read, cell, as_copy, as_csv):
    content = with_texts(TABS, [cell])
    with pytest.raises(Invalid, match="--format copy"):
        await read(posts=content)
    assert (await read(posts=content, format="copy")).column("posts", "text") == [as_copy]
    assert (await read(posts=content, format="posts:csv")).column("posts", "text") == [as_csv]


def _as_csv(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def _escaped(rows, separator, quote, escapes, line_end="\n"):
    table = str.maketrans({"\\": "\\\\"} | escapes)
    cells = ([r"\N" if cell is None else quote + cell.translate(table) + quote for cell in row] for row in rows)
    return "".join(separator.join(row) + line_end for row in cells)


@pytest.mark.parametrize(
    "write",
    [
        lambda rows: _as_csv(rows, ","),
        lambda rows: _as_csv(rows, "\t"),
        lambda rows: _escaped(rows, "\t", "", {"\n": r"\n", "\t": r"\t", "\r": r"\r"}),
        lambda rows: _escaped(rows, "\t", "", {"\n": "\\\n", "\t": "\\\t"}),
        lambda rows: _escaped(rows, "\t", "", {"\r": "\\\r", "\t": "\\\t"}, "\r\n"),
        lambda rows: _escaped(rows, ",", '"', {"\n": "\\\n", '"': '\\"'}),
    ],
    ids=["csv", "tsv", "copy", "outfile", "outfile with CRLF", "outfile with quotes"],
)
async def test_any_texts_come_back_as_they_were(read, write):
    chance = random.Random(1)
    for _ in range(25):
        texts = ["".join(chance.choices('"\\\n\r\t,nN. é', k=chance.randint(1, 6))) for _ in range(6)]
        rows = [[str(number), "a", "2025-01-01", None, text] for number, text in enumerate(texts)]
        checked = await read(posts=write(rows), header="post_id,author_id,created_at,deleted_at,text")
        assert checked.column("posts", "text") == texts


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["123.0", "45.0"], ["123", "45"]),
        (["1.0", "1.10"], ["1.0", "1.10"]),
        (["1e5", "12e345"], ["1e5", "12e345"]),
        (["1.2e+07", "1.23456E+05"], ["12000000", "123456"]),
        (["NA", "nan", "bob"], ["NA", "nan", "bob"]),
        (["1234567890123450000", "1234567890123456789"], ["1234567890123450000", "1234567890123456789"]),
        (["1000000000000000000"], ["1000000000000000000"]),
        (['{"$oid": "ab12"}', 'ObjectId("cd34")'], ["ab12", "cd34"]),
    ],
)
async def test_ids_are_read_whole(read, cells, expected):
    content = "account_id;target_id\n" + "".join(f"{cell};b\n" for cell in cells)
    assert (await read(blocks=content)).column("blocks", "account") == expected


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1.23457E+17", "bob"], "lost digits"),
        (["1,23457E+11"], "lost digits"),
        (["1.23457e+06"], "lost digits"),
        (["1.2345678901234568e+17"], "lost digits"),
        (["9007199254740992.0"], "lost digits"),
        (["1234567890123450000", "1234567890987650000"], "rounded"),
        (["1234567890123456800", "1234567890987654400", "1334567890123456800"], "rounded"),
        ([r"\N", "bob"], "must not be empty"),
        (["NULL", "bob"], "missing value"),
        (["NA", "17"], "missing value"),
        (["#REF!"], "spreadsheet's error"),
        (['{"id": 1}'], "is an object"),
    ],
)
async def test_an_id_that_could_merge_accounts_is_refused(read, cells, cause):
    assert cause in (await read(blocks="account_id;target_id\n" + "".join(f"{cell};b\n" for cell in cells))).faults[2]


@pytest.mark.parametrize(("kind", "too_large"), [(pa.float32(), 2.0**24 + 2), (pa.float64(), 2.0**53 + 2)])
async def test_a_float_column_is_read_as_far_as_it_is_exact(read, tmp_path, kind, too_large):
    pq.write_table(pa.table({"account_id": pa.array([7, too_large], kind), "target_id": ["b"] * 2}), tmp_path / "file")
    checked = await read(blocks=tmp_path / "file")
    assert [row["account"] for row in checked.tables["blocks"]] == ["7"]
    assert "lost digits" in checked.faults[2]


async def test_mongodbs_uuids_and_references_are_ids(read):
    binary = {"$binary": {"base64": "ASNFZ4mrze8BI0VniavN7w==", "subType": "04"}}
    checked = await read(blocks=json.dumps({"account_id": binary, "target_id": {"$ref": "u", "$id": {"$oid": "ab"}}}))
    [block] = checked.rows("blocks")
    assert (block["account"], block["target"]) == ("01234567-89ab-cdef-0123-456789abcdef", "ab")


async def test_zero_means_none_unless_something_has_that_id(read):
    posts = "post_id,author_id,created_at,reply_to_post_id,repost_of_post_id,group_id\n"
    posts += "1,a,2025-01-01,0,0,0\n2,a,2025-01-01,0,1,0\n3,a,2025-01-01,0,,0\n"

    def references(checked):
        return [(row["target"], row["is_repost"], row["place"]) for row in checked.rows()][:3]

    checked = await read(posts=posts, accounts="account_id,kind\n0,person")
    assert references(checked) == [(None, False, ""), ("1", True, None), (None, False, "")]
    checked = await read(posts=posts + "0,a,2025-01-01,0,,\n", accounts="account_id,kind\n0,group")
    assert references(checked) == [(None, False, "0"), ("1", True, None), ("0", False, "0")]
