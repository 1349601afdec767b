"""The wheel, built from the source archive as an installer builds it, is the whole product."""

import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import homefeed

ROOT = Path(__file__).parents[1]


def build(target, source, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", folder / target]
    subprocess.run(command, cwd=source, check=True)
    (built,) = (folder / target).iterdir()
    return built


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packaging")
    with tarfile.open(build("sdist", ROOT, folder)) as archive:
        archive.extractall(folder / "source", filter="data")
    (source,) = (folder / "source").iterdir()
    with zipfile.ZipFile(build("wheel", source, folder)) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def files_in(folder):
    return {
        path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts
    }


def test_the_wheel_holds_every_file_of_every_package_and_the_default_model(unpacked):
    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"tests", "benchmarks"}
    wanted = {package / path for package in packages for path in files_in(ROOT / package)}
    wanted |= {"ranker/models" / path for path in files_in(ROOT / "models")}
    assert {".lua", ".sql", ".typed", ".pyi", ".json"} <= {path.suffix for path in wanted}
    assert {path for path in files_in(unpacked) if not path.parts[0].endswith(".dist-info")} == wanted


def test_the_wheel_imports_serves_and_ranks_outside_the_checkout(unpacked, own_server, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(unpacked))
    monkeypatch.chdir(tmp_path)
    where = "import homefeed, ranker.registry.versions as v; print(homefeed.__file__, v.BUILT_IN, sep='\\n')"
    found = subprocess.check_output([sys.executable, "-c", where], text=True).splitlines()
    assert [Path(path).is_relative_to(unpacked) for path in found] == [True, True]

    client = own_server.start().client
    client.follow("viewer", "author")
    own_server.delivered(client.create_post("author", "from the wheel"))
    page = client.feed_page("viewer")
    assert (page.served_order, page.model_version, list(page.degradations)) == (
        homefeed.FEED_ORDER_RANKED,
        "default",
        [],
    )
    assert [(item.post.text, item.score > 0) for item in page.items] == [("from the wheel", True)]
