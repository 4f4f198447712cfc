"""Fallback fonts and escapes in the text of a Matplotlib figure."""

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from matplotlib.ticker import Formatter, FuncFormatter

from imitant.reporting.fonts import FontFallback, find_font_fallback

ESCAPED_FONT_SCALE = 0.7
"""An escape is six times as long as its character."""


def apply_font_fallback(figure: Figure) -> None:
    """Modify `figure` so that each character of its text has a glyph or appears as an escape."""
    tick_labels = {axis: [label.get_text() for label in axis.get_majorticklabels()] for axis in figure.findobj(Axis)}
    artists = set(figure.findobj(Text))
    fallback = find_font_fallback(artist.get_text() for artist in artists)
    for font in fallback.fonts:
        if not any(entry.fname == str(font.path) for entry in fontManager.ttflist):
            fontManager.addfont(font.path)
    for artist in artists:
        artist.set_fontfamily(list(dict.fromkeys([*artist.get_fontfamily(), *(f.family for f in fallback.fonts)])))
        if not fallback.missing_characters.isdisjoint(artist.get_text()):
            artist.set_text(fallback.escape_missing(artist.get_text()))
            artist.set_fontsize(ESCAPED_FONT_SCALE * float(artist.get_fontsize()))
    for axis, labels in tick_labels.items():
        if fallback.missing_characters.intersection("".join(labels)):
            _escape_tick_labels(axis, axis.get_major_formatter(), fallback)


def _escape_tick_labels(axis: Axis, formatter: Formatter, fallback: FontFallback) -> None:
    """Each draw takes the labels from `formatter` again."""
    axis.set_major_formatter(FuncFormatter(lambda value, index: fallback.escape_missing(formatter(value, index))))
