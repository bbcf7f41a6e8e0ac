"""Draws a seat's last hour of actions as a stacked bar chart.

It uses one SVG path for each colour, which keeps a page with many charts small.
"""

from collections.abc import Sequence

from django.utils.safestring import SafeString

from agents.reports.activity import Tally

HEIGHT = 32
STEP, BAR = 10, 8
# One denial must show beside a thousand reads, and a single action must not look like a peak.
THINNEST = 2
LEAST_PEAK = 5


def bars(steps: Sequence[Tally]) -> SafeString:
    scale = (HEIGHT - 3 * THINNEST) / max(LEAST_PEAK, *(step.total for step in steps))
    paths = {"ok": "", "wait": "", "bad": "", "none": ""}
    for index, step in enumerate(steps):
        top = float(HEIGHT)
        parts = {"ok": step.allowed, "wait": step.asked, "bad": step.denied} if step.total else {}
        heights = {tone: THINNEST + count * scale for tone, count in parts.items() if count} or {"none": THINNEST}
        for tone, height in heights.items():
            top -= height
            paths[tone] += f"M{index * STEP} {top:.1f}h{BAR}v{height:.1f}h-{BAR}z"
    drawn = "".join(f'<path class="{tone}" d="{path}"/>' for tone, path in paths.items())
    box = f"0 0 {len(steps) * STEP - STEP + BAR} {HEIGHT}"
    return SafeString(f'<svg class="chart" viewBox="{box}" preserveAspectRatio="none" aria-hidden="true">{drawn}</svg>')
