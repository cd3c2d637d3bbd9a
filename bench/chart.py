"""The benchmark's speed-ups as a bar chart in SVG."""

from html import escape

from bench.engines import FAST, SUBJECT
from bench.report import Report, leads, model_names

_SERIES = {SUBJECT: ("float32", "#1f5fa8"), FAST: ("precision=fast", "#e08a1e")}
_LEFT, _TOP, _PANEL_WIDTH, _ROW_HEIGHT, _BAR_HEIGHT = 130, 70, 300, 32, 12
_LONGEST_BAR = 250


def to_svg(report: Report) -> str:
    """A panel for each thread count. Bars start at zero, and a line marks the faster peer."""
    models = model_names(report)
    series = [name for name in _SERIES if name in report.versions]
    ratios = {(t, name): leads(report, name, t) for t in report.ceiling_gflops for name in series}
    scale = _LONGEST_BAR / max([1.0, *(ratio or 0 for each in ratios.values() for ratio in each)])
    bottom = _TOP + _ROW_HEIGHT * len(models)

    shapes = [_text(10, 20, "Speed, as a multiple of the faster of onnxruntime and OpenVINO")]
    for index, name in enumerate(series):
        label, colour = _SERIES[name]
        shapes += [_bar(10 + 90 * index, 30, 12, colour), _text(26 + 90 * index, 40, label)]
    shapes += [_text(10, _TOP + _ROW_HEIGHT * row + 17, name) for row, name in enumerate(models)]
    for panel, threads in enumerate(report.ceiling_gflops):
        left = _LEFT + _PANEL_WIDTH * panel
        shapes.append(_text(left, _TOP - 8, f"{threads} thread{'s' if threads > 1 else ''}"))
        for index, name in enumerate(series):
            for row, ratio in enumerate(ratios[threads, name]):
                top = _TOP + _ROW_HEIGHT * row + (_BAR_HEIGHT + 1) * index
                if ratio:
                    shapes.append(_bar(left, top, ratio * scale, _SERIES[name][1]))
                    shapes.append(_text(left + max(ratio, 1) * scale + 4, top + 10, f"{ratio:.2f}"))
        shapes.append(f'<path d="M{left + scale:.1f} {_TOP - 3}V{bottom}" stroke="#222"/>')

    size = f'width="{_LEFT + _PANEL_WIDTH * len(report.ceiling_gflops)}" height="{bottom + 8}"'
    font = 'font-family="sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])


def _bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{_BAR_HEIGHT}" fill="{colour}"/>'


def _text(x: float, y: float, text: str) -> str:
    return f'<text x="{x:.1f}" y="{y}">{escape(text)}</text>'
