"""docs/reference/reference.md names every command and setting, and the docs link only to what exists."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import typer

from feed_server.app.settings import Settings
from feed_tools.cli import build

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/reference/reference.md").read_text()


def commands(group, prefix=""):
    for name, command in group.commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [prefix + name]


def test_it_lists_every_command_with_its_arguments_in_the_sections_of_help():
    root, real = typer.main.get_command(build()), set()
    for name in commands(root):
        first, *rest = name.split()
        command = root.commands[first].commands[rest[0]] if rest else root.commands[first]
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = [name, *(each.name.upper() if each.required else f"[{each.name.upper()}]" for each in arguments)]
        real.add((root.commands[first].rich_help_panel, " ".join(usage)))
    sections = [each.split("\n", 1) for each in PAGE.partition("\n## Settings")[0].split("\n### ")[1:]]
    listed = [(title, usage) for title, text in sections for usage in re.findall(r"^\| `(.+?)`", text, re.MULTILINE)]
    assert set(listed) == real
    assert list(root.commands) == list(dict.fromkeys(usage.split()[0] for _, usage in listed))


def test_it_lists_every_setting_with_its_default():
    listed = dict(re.findall(r"^\| `HOMEFEED_(\w+)` \|([^|]*)\|", PAGE, re.MULTILINE))
    defaults = {
        name.upper(): field.get_default(call_default_factory=True) for name, field in Settings.model_fields.items()
    }
    assert {name: default.strip(" `") for name, default in listed.items()} == {
        name: "" if default in (None, (), []) else str(default) for name, default in defaults.items()
    }


def test_its_examples_work(own_server):
    script, settings = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
    assert Settings(**tomllib.loads(settings)).grpc_port == 50061
    *_, page = (own_server.run(*shlex.split(line)[1:]).stdout for line in script.splitlines())
    assert [item["post"]["external_id"] for item in json.loads(page)["items"]] == ["post-1"]


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("models/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}, (
                    page.name
                )
