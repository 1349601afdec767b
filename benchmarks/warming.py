"""What warming would have saved and cost on a community's own visit times.

    python -m benchmarks.warming EVENTS_FILE POSTS_FILE

It runs the warmer's own choice of viewers hour by hour, against a Redis that evicts a feed after so many idle hours.
"""

import sys
from collections import defaultdict

import duckdb
import numpy as np

from feed_server.workers.warming.habits import likely_visitors
from feed_storage.records.ids import Ints

IDLE_HOURS = (3, 12, 72)
BUDGETS = (0, 5, 2000)


def read_visitors(events: str, posts: str) -> dict[int, Ints]:
    """A visit is an hour in which an account did anything. Likes are left out, as some sources only date them."""
    query = """
        SELECT DISTINCT epoch(created_at)::BIGINT // 3600, dense_rank() OVER (ORDER BY account) FROM (
            SELECT viewer_id::VARCHAR AS account, created_at FROM read_csv(?) WHERE action != 'like'
            UNION ALL SELECT author_id::VARCHAR, created_at FROM read_csv(?)
        )"""
    visitors = defaultdict(list)
    for hour, account in duckdb.execute(query, [events, posts]).fetchall():
        visitors[hour].append(account)
    return {hour: np.array(accounts) for hour, accounts in visitors.items()}


def main() -> None:
    visitors = read_visitors(*sys.argv[1:3])
    likely = {hour: likely_visitors(hour, visitors) for hour in range(min(visitors), max(visitors) + 1)}
    visits, accounts = sum(map(len, visitors.values())), max(each.max() for each in visitors.values()) + 1
    print(f"{visits:,} visits by {accounts - 1:,} accounts\n")
    print("| Evicted after | Budget an hour | Cold first pages | Rebuilds ahead |\n| --- | --- | --- | --- |")
    for idle in IDLE_HOURS:
        for budget in BUDGETS:
            used, cold, rebuilds = np.zeros(accounts, np.int64), 0, 0
            for hour, expected in likely.items():
                warmed = expected[hour - used[expected] > idle][:budget]
                used[warmed], rebuilds = hour, rebuilds + len(warmed)
                if hour in visitors:
                    cold += int((hour - used[visitors[hour]] > idle).sum())
                    used[visitors[hour]] = hour
            print(f"| {idle} idle hours | {budget:,} | {cold / visits:.1%} | {rebuilds:,} |")


if __name__ == "__main__":
    main()
