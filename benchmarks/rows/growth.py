"""A first page with ten times the accounts and posts, and with 2,000 follows instead of 200, against itself.

The base network has 2,500 accounts and 7,500 posts, and the large one has a server of its own. In both, 200 viewers
follow exactly 200 accounts each; in the base, 20 more follow 2,000. The cost is the CPU of server, workers and Redis.
"""

from benchmarks.costs import compare
from benchmarks.lab import Lab
from benchmarks.networks import busy_viewers, viewers
from benchmarks.pages import failure, pages_of
from benchmarks.parts import Server
from benchmarks.results import Result, within


def measure(lab: Lab) -> Result:
    with lab.server(lab.copy(10)) as large:
        return lab.run(_measure(lab, lab.shared_server, large))


async def _measure(lab: Lab, base_server: Server, large_server: Server) -> Result:
    scale, sides = lab.scale, {}
    async with pages_of(base_server) as base, pages_of(large_server) as large:
        for name, pages, readers in (("base", base, viewers), ("large", large, viewers), ("busy", base, busy_viewers)):
            await pages.warm(readers(scale))
            sides[name] = pages.first_pages(readers(scale), scale.round_seconds)
        costs = await compare(sides, scale.rounds)
    usual, follows = costs["base"], scale.follows
    lines = [
        within("A first page with 10× the accounts and posts", "Itself", costs["large"], usual, "ms CPU", 1.3),
        within(f"A first page with {10 * follows:,} follows", f"With {follows}", costs["busy"], usual, "ms CPU", 1.5),
    ]
    return Result(lines, figures={"rounds": costs.rounds}, failure=failure(base, large))
