"""Fallback fonts for the characters that a report's own fonts lack, and escapes for those that no font has."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_NON_LATIN_PATTERN = re.compile(r"[^\x00-\u017f\u2013\u2014\u2018\u2019\u201c\u201d\u2022\u2026\u2212]")
"""The fonts of both the text and the figures have every character that this does not match."""
_BUNDLED_FONT_NAMES = ("STIXGeneral.ttf", "DejaVuSans.ttf")
_PLACEHOLDER_FAMILY_PATTERN = re.compile(r"last ?resort|adobe ?(blank|notdef)", re.IGNORECASE)
"""These fonts map every character to a box or to nothing."""


@dataclass(frozen=True)
class Font:
    path: Path
    family: str
    characters: frozenset[str]
    """Those of the requested characters that it has."""
    is_regular: bool


@dataclass(frozen=True)
class FontFallback:
    fonts: tuple[Font, ...]
    """In order of priority."""
    missing_characters: frozenset[str]

    def escape_missing(self, text: str) -> str:
        r"""`text` with each of `missing_characters` as in a Python string, such as \u5ba4."""
        return "".join(ascii(char)[1:-1] if char in self.missing_characters else char for char in text)


def find_font_fallback(texts: Iterable[str]) -> FontFallback:
    """Choose fonts for `texts`: Matplotlib's bundled ones, which every machine has, and then the machine's own."""
    missing = {char for text in texts for char in _NON_LATIN_PATTERN.findall(text) if _needs_glyph(char)}
    selected: list[Font] = []
    for list_paths in (_list_bundled_fonts, _list_system_fonts):
        candidates = list(_read_fonts(list_paths(), missing)) if missing else []
        # The font with most of the characters goes first, which keeps a word in one font for shaping.
        while candidates := [font for font in candidates if font.characters & missing]:
            selected.append(max(candidates, key=lambda font: (len(font.characters & missing), font.is_regular)))
            missing -= selected[-1].characters
    return FontFallback(tuple(selected), frozenset(missing))


def _needs_glyph(char: str) -> bool:
    """Joiners, direction marks and variation selectors only steer the shaping."""
    return unicodedata.category(char) != "Cf" and "VARIATION SELECTOR" not in unicodedata.name(char, "")


def _list_bundled_fonts() -> list[Path]:
    import matplotlib

    return [Path(matplotlib.get_data_path(), "fonts/ttf", name) for name in _BUNDLED_FONT_NAMES]


def _list_system_fonts() -> list[Path]:
    """Matplotlib's cached list would lack a font that was installed after its first run."""
    from matplotlib.font_manager import findSystemFonts

    user_directory = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "fonts")
    return sorted(map(Path, {*findSystemFonts(), *findSystemFonts(str(user_directory))}))


def _read_fonts(paths: Iterable[Path], characters: set[str]) -> Iterator[Font]:
    """The first face of each file that has outlines. A damaged file is skipped."""
    from matplotlib.ft2font import FaceFlags, FT2Font, StyleFlags

    for path in paths:
        try:
            face = FT2Font(str(path))
        except OSError, RuntimeError:
            continue
        if (
            face.scalable
            and FaceFlags.COLOR not in face.face_flags
            and not _PLACEHOLDER_FAMILY_PATTERN.search(face.family_name)
        ):
            covered = frozenset(char for char in characters if face.get_char_index(ord(char)))
            is_regular = face.style_flags == StyleFlags.NORMAL and face.style_name in ("Regular", "Book", "Medium")
            yield Font(path, face.family_name, covered, is_regular)
