"""Experiment files, in brief."""


def experiment_file(name="test", top="", **variants):
    """A variant is its percent, or its percent and more lines."""
    text = f'name = "{name}"\n{top}\n'
    for variant, given in (variants or {"control": 50, "new": 50}).items():
        percent, *lines = given if isinstance(given, tuple) else (given,)
        text += "\n".join([f"[variants.{variant}]", f"percent = {percent}", *lines, ""])
    return text
