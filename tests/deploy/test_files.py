"""What can be checked of deploy/ without a Docker engine."""

import re
import tomllib
from pathlib import Path

import typer
import yaml

from feed_server.app.settings import Settings
from feed_tools.cli import build

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())
OURS = {name: service for name, service in COMPOSE["services"].items() if "build" in service}


def test_each_service_runs_a_real_command_with_real_settings():
    image = dict(re.findall(r"(HOMEFEED_\w+)=(\S+)", (ROOT / "deploy/Dockerfile").read_text()))
    assert OURS.keys() == {"server", "worker", "ranker", "setup"}
    for service in OURS.values():
        command, words = typer.main.get_command(build()), list(service["command"])
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("homefeed", words)
        Settings(**{name[9:].lower(): value for name, value in (image | service["environment"]).items()})


def test_prometheus_scrapes_every_role_where_it_listens():
    [job] = yaml.safe_load((ROOT / "deploy/prometheus.yml").read_text())["scrape_configs"]
    [found] = job["dns_sd_configs"]
    assert set(found["names"]) == OURS.keys() - {"setup"}
    assert {OURS[name]["environment"]["HOMEFEED_METRICS_PORT"] for name in found["names"]} == {str(found["port"])}


def test_the_image_gets_all_that_the_wheel_holds():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    copied = re.findall(r"^!(.+)", (ROOT / "deploy/Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert set(wheel["only-include"]) <= set(copied) and all((ROOT / path).exists() for path in copied)
