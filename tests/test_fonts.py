"""Names in any script appear in a PDF, whichever fonts the machine has."""

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.text import Text

from imitant.reporting.canvas import legend, panels
from imitant.reporting.document import Document
from imitant.reporting.fonts import find_font_fallback
from tests.projects import pdf_text

pytestmark = pytest.mark.filterwarnings("error:Glyph .* missing")

INSTALLED = "\U0010ffe0\U0010ffe1"
"""Private-use characters, which only the font of the fixture has."""
UNAVAILABLE, ESCAPE = "\U0010ffe2", r"\U0010ffe2"


@pytest.fixture
def _user_font(tmp_path, monkeypatch):
    pen = TTGlyphPen(None)
    pen.moveTo((100, 0))
    pen.lineTo((500, 700))
    pen.lineTo((900, 0))
    pen.closePath()
    names, builder = [".notdef", "first", "second"], FontBuilder(1000, isTTF=True)
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict(zip(map(ord, INSTALLED), names[1:], strict=True)))
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 100)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Triangles", "styleName": "Regular", "psName": "Triangles-Regular"})
    builder.setupOS2()
    builder.setupPost()
    (tmp_path / "fonts").mkdir()
    builder.save(tmp_path / "fonts/triangles.ttf")
    (tmp_path / "fonts/damaged.ttf").write_text("not a font")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))


def write_pdf(name, path):
    """Returns the text of the PDF, and the texts of its figure that contain `name` or its escape."""
    figure, (axes, other_axes) = panels(2)
    axes.bar([f"category {name}", "other"], [1, 2], label=f"legend {name}")
    axes.set_title(f"title {name}")
    other_axes.set_yticks([0, 1], [f"tick {name}", "other"])
    document = Document(f"title {name}", "subtitle")
    document.table(f"caption {name}", [f"header {name}"], [[f'cell "\\{name}']])
    document.figure("figure", legend(figure))
    document.save(path)
    texts = {artist.get_text() for artist in figure.findobj(Text)}
    return pdf_text(path), {text for text in texts if " " in text}


@pytest.mark.usefixtures("_user_font")
def test_installed_font_is_used_and_only_unavailable_characters_are_escaped(tmp_path):
    text, figure_texts = write_pdf(INSTALLED + UNAVAILABLE, tmp_path / "report.pdf")
    assert text.replace(" ", "").count(INSTALLED + ESCAPE) >= 4
    assert b"Triangles" in (tmp_path / "report.pdf").read_bytes()
    assert figure_texts == {f"{role} {INSTALLED}{ESCAPE}" for role in ("category", "legend", "title", "tick")}


def test_name_in_each_script_appears_literally_or_escaped(tmp_path):
    # Without vowel signs, since pypdf cannot extract the text of a shaped cluster.
    name = "室温,온도,जल,ลม,Комната"
    expected = find_font_fallback([name]).escape_missing(name)
    assert expected.endswith("Комната")
    text, figure_texts = write_pdf(name, tmp_path / "report.pdf")
    assert all(part in text for part in expected.split(","))
    assert f"title {expected}" in figure_texts
