"""Latency against throughput, as a small SVG."""

from collections.abc import Mapping, Sequence
from html import escape
from math import ceil, log10

from feed_tools.simulation.load_steps import MOST_P99_MS, Step

_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 620, 60, 320
_COLOURS = ("#0969da", "#bc4c00")
_DECADES = 4


def latency_plot(series: Mapping[str, Sequence[Step]]) -> str:
    widest = ceil(max(step.throughput for steps in series.values() for step in steps) / 50 + 0.01) * 50

    def x(throughput: float) -> int:
        return round(_LEFT + (_RIGHT - _LEFT) * throughput / widest)

    def y(milliseconds: float) -> int:
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(log10(max(milliseconds, 1)), _DECADES) / _DECADES)

    def text(left: int, top: int, words: str, anchor: str = "middle", colour: str = "#333") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'

    parts = ['<rect width="640" height="370" fill="white"/>', text(340, 358, "Calls answered a second")]
    for level in [*(10**power for power in range(_DECADES + 1)), MOST_P99_MS]:
        stroke = "#cf222e" if level == MOST_P99_MS else "#ddd"
        parts.append(f'<path d="M{_LEFT} {y(level)}H{_RIGHT}" stroke="{stroke}"/>')
        parts.append(text(_LEFT - 4, y(level) + 4, f"{level:,} ms", "end"))
    parts += [text(x(tick), _BOTTOM + 18, f"{tick:,}") for tick in range(0, widest + 1, widest // 5)]
    parts.append(text(_RIGHT, 20, "Solid: p99. Dashed: median.", "end"))
    parts.append(text(_RIGHT, 38, "Hollow: the conditions were missed.", "end"))
    for index, (name, steps) in enumerate(series.items()):
        colour = _COLOURS[index % len(_COLOURS)]
        parts.append(text(_LEFT, 20 + 18 * index, name, "start", colour))
        for share, dashes in ((0.5, "4"), (0.99, "none")):
            points = " ".join(f"{x(step.throughput)},{y(step.latency_ms(share))}" for step in steps)
            parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-dasharray="{dashes}"/>')
        for step in steps:
            centre, fill = (
                f'cx="{x(step.throughput)}" cy="{y(step.latency_ms(0.99))}"',
                colour if step.is_met else "white",
            )
            parts.append(f'<circle {centre} r="4" stroke="{colour}" fill="{fill}"/>')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 370" font-family="sans-serif" font-size="11">'
    return "\n".join([opening, "<title>Latency against throughput</title>", *parts, "</svg>\n"])
