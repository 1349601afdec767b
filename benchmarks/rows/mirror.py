"""A ranked first page on a server without a mirror, against one with the default settings.

Both have the large network, and their own Redis. Posts, likes and impressions keep arriving at both, as they do in
`first_page`, and what those cost by themselves is taken off.
"""

from dataclasses import replace

from benchmarks.activity import activity
from benchmarks.costs import compare
from benchmarks.lab import Lab
from benchmarks.networks import viewers
from benchmarks.pages import failure, pages_of
from benchmarks.parts import Server
from benchmarks.results import Result, within


def measure(lab: Lab) -> Result:
    with lab.serving_large(mirror_mb=0) as unmirrored:
        return lab.run(_measure(lab, lab.large_server, unmirrored))


async def _measure(lab: Lab, mirrored: Server, unmirrored: Server) -> Result:
    scale, readers = lab.scale.large, viewers(lab.scale.large)
    async with (
        pages_of(mirrored) as on,
        pages_of(unmirrored) as off,
        activity(on, readers),
        activity(off, readers),
    ):
        sides = {
            name: replace(pages.first_pages(readers, scale.round_seconds), has_other_calls=True)
            for name, pages in (("on", on), ("off", off))
        }
        costs = await compare(sides, scale.rounds)
    line = within("A first page with the mirror", "Without it", costs["on"], costs["off"], "ms CPU", 0.8)
    figures = {"without_mirror": costs["off"] / costs["on"], "rounds": costs.rounds}
    return Result([line], figures=figures, failure=failure(on, off))
