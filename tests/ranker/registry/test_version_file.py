"""Exporting and importing a whole version, and what a model from elsewhere is given to score."""

import dataclasses
import json
import zipfile

import lightgbm
import numpy as np
import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from feed_server.api.grpc.models import ModelCalls
from feed_server.app.features import open_features
from feed_server.app.ranking import open_model_admin, open_ranker
from feed_storage.errors import FeedError, Invalid
from feed_tools.cli import build
from homefeed.v1.model_pb2 import ExportModelRequest
from ranker.registry.version_file import VersionFiles, read_version_file, write_version_file
from ranker.registry.versions import BUILT_IN
from ranker.training.selection import context_kinds
from ranker.version import MANIFEST, Calibration, to_files, write_directory
from tests.ranker.made import AGE, LIKES, request_for, trained, version_of, within
from tests.waiting import PATIENCE

PLAIN = version_of("v1", calibrations={"like": Calibration(0.8, -4.0)}, weights={"like": 2}, trained_until=5)
VERSION = dataclasses.replace(PLAIN, manifest=replace(PLAIN.manifest, first_stage={"age": -2.0}, facts={"cases": 9}))
FILES = to_files(VERSION)


@pytest.fixture
async def online(core):
    return (await open_features(core)).online


@pytest.fixture
def model_admin(core, online):
    return open_model_admin(core, online)


async def test_an_exported_version_is_imported_just_as_it_was(model_admin, tmp_path):
    await model_admin.registry.publish(VERSION, "engineer")
    first, *rest = [each async for each in ModelCalls(model_admin).ExportModel(ExportModelRequest(name="v1"))]
    heads = {piece.head: piece.content for each in rest for piece in each.pieces}
    write_version_file(VersionFiles("v1", first.manifest, heads), tmp_path / "file")
    write_directory(VERSION, tmp_path / "v1")
    files = read_version_file(tmp_path / "file")
    assert files == read_version_file(tmp_path / "v1")

    await model_admin.add_whole("copy", files.manifest, files.heads, "engineer")
    assert await model_admin.registry.load("copy") == dataclasses.replace(VERSION, name="copy")


async def test_a_calibrated_head_is_not_added_without_its_calibration(model_admin):
    with pytest.raises(Invalid, match="homefeed model import"):
        await model_admin.add("v2", {"like": FILES["like.txt"]}, {}, None, "engineer")


def test_a_head_that_is_calibrated_only_by_the_manifest_beside_it_is_refused_too(tmp_path):
    older = version_of("v1")
    heads = {"like": replace(older.manifest.heads["like"], calibration=Calibration(1, -4))}
    write_directory(dataclasses.replace(older, manifest=replace(older.manifest, heads=heads)), tmp_path)
    for folder in (tmp_path, BUILT_IN):
        with pytest.raises(Invalid, match="homefeed model import"):
            CliRunner().invoke(
                build(), ["model", "add", "v2", f"--head=like={folder}/like.txt"], catch_exceptions=False
            )


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def with_manifest(**fields):
    return FILES | {MANIFEST: json.dumps(json.loads(FILES[MANIFEST]) | fields)}


async def test_a_bad_file_is_refused_with_its_cause(model_admin, tmp_path, monkeypatch):
    monkeypatch.setattr("ranker.registry.version_file.MOST_BYTES", 1_000_000)
    head, whole = json.loads(FILES[MANIFEST])["heads"]["like"], zipped(tmp_path / "whole", FILES).read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-100])
    (tmp_path / "flipped").write_bytes(whole[:200] + bytes(50) + whole[250:])
    bad = [
        ("can't be read", tmp_path / "absent"),
        ("manifest.json: can't be read", tmp_path),
        ("it is damaged", tmp_path / "cut"),
        ("it is damaged", tmp_path / "flipped"),
        ("deflate", zipped(tmp_path / "bzip2", FILES, zipfile.ZIP_BZIP2)),
        ("must hold one manifest", {"like.txt": FILES["like.txt"]}),
        ("no item named 'like.txt'", {MANIFEST: FILES[MANIFEST]}),
        ("like.txt is over the limit", FILES | {"like.txt": bytes(2_000_000)}),
        ("like.txt is missing or damaged", FILES | {"like.txt": FILES["like.txt"].replace(b"_by_", b"\xff")}),
        ("manifest.json is missing or damaged", FILES | {MANIFEST: '{"facts":' + "[" * 100_000}),
        ("upgrade homefeed", with_manifest(format=99)),
        ("a name must be", with_manifest(heads={"../like": head})),
        ("beyond", with_manifest(first_stage={"age": 1e308})),
        ("first_stage_blend", with_manifest(first_stage_blend=-1)),
        ("not a time", with_manifest(trained_until=2**62)),
        ("facts are damaged", with_manifest(facts={"source": "dreams"})),
        ("nested", with_manifest(facts={"deep": json.loads("[" * 50 + "]" * 50)})),
        ("other heads or features", with_manifest(features={AGE: "Float32"})),
        ("was Int64 and is now", with_manifest(features={AGE: "Int64", LIKES: "Float32"})),
    ]

    async def add(path):
        files = read_version_file(path)
        await model_admin.add_whole("v1", files.manifest, files.heads, "engineer")

    for cause, given in bad:
        with pytest.raises(FeedError, match=cause):
            await add(zipped(tmp_path / "bad", given) if isinstance(given, dict) else given)
    assert list((await model_admin.registry.ledger.state()).folders) == ["default"]


async def test_a_context_is_scored_as_lightgbm_scores_it(core, online, model_admin):
    levels = np.tile([np.nan, -1, 0, 0.5, 1, 5000, 1e30], 20)
    model = trained(levels[:, None], np.tile(np.arange(7), 20), ["context__battery level"], objective="regression")
    await model_admin.registry.publish(version_of("v1", {"like": model}), "engineer")
    ranker, texts = await open_ranker(core, online), ["NaN", "nan", "-Infinity", "1e-30", ".5", "1.", "1e+30", "inf"]
    expected = lightgbm.Booster(model_str=model).predict(np.array([[float(text)] for text in texts]))
    assert len(set(expected)) >= 5
    for text, score in zip(texts, expected, strict=True):
        ranking = await ranker.rank(request_for(1, {"battery level": text}), within(PATIENCE), version="v1")
        assert ranking.scores == pytest.approx([score]), text
    assert context_kinds({"battery level": text} for text in texts) == {"context__battery_level": False}
