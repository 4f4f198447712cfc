"""A report as a list of blocks, typeset by Typst. Text reaches Typst as data, so it is never markup."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import typst

from imitant.core.checksums import BLANK_CHECKSUM, fill_checksum
from imitant.core.files import atomic, require_replaceable
from imitant.reporting.fonts import find_font_fallback

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type PageFormat = Literal["report", "sheet", "tall sheet"]
"""A sheet is one page of small print. A tall one is as long as its content."""


class Document:
    def __init__(self, title: str, subtitle: str, layout: PageFormat = "report") -> None:
        self.title, self.subtitle, self.layout = title, subtitle, layout
        self.blocks: list[dict[str, Any]] = []
        self.pictures: dict[str, Figure | Path] = {}

    def heading(self, text: str, level: int = 1) -> None:
        self.blocks.append({"kind": "heading", "text": text, "level": level})

    def verdict(self, text: str) -> None:
        self.blocks.append({"kind": "verdict", "text": text})

    def paragraph(self, text: str) -> None:
        self.blocks.append({"kind": "paragraph", "text": text})

    def bullets(self, items: Iterable[str]) -> None:
        self.blocks += [{"kind": "bullets", "items": listed}] if (listed := list(items)) else []

    def terms(self, meanings: Mapping[str, str], stressed: bool = False, compact: bool = False) -> None:
        self.blocks.append({"kind": "terms", "items": list(meanings.items()), "stressed": stressed, "compact": compact})

    def end_page(self, shrink_to_fit: bool = False) -> None:
        """Unless that would leave a third of it blank. `shrink_to_fit` scales all earlier blocks to fit on one page."""
        self.blocks.append({"kind": "page", "shrink_to_fit": shrink_to_fit})

    def table(
        self,
        caption: str,
        header: Sequence[str],
        rows: Iterable[Sequence[str]],
        prose: bool = False,
        strong: Sequence[int] = (),
        groups: Sequence[tuple[str, int]] = (),
    ) -> None:
        """`prose` is for cells that need several lines. `strong` are the rows to stress, and `groups` are titles
        above the header, each with the number of columns that it spans."""
        cells = list(rows)
        numeric = [
            n > 0 and not prose and any(re.match(r"[-+\N{MINUS SIGN}]?\d", row[n]) for row in cells)
            for n in range(len(header))
        ]
        first = not any(block["kind"] in ("table", "page") for block in self.blocks)
        looks = {"prose": prose, "strong": strong, "groups": groups, "numeric": numeric, "first": first}
        self.blocks.append({"kind": "table", "caption": caption, "header": header, "rows": cells} | looks)

    def figure(self, caption: str, picture: Figure | Path) -> None:
        name = f"{len(self.pictures)}{picture.suffix if isinstance(picture, Path) else '.svg'}"
        self.pictures[name] = picture
        self.blocks.append({"kind": "figure", "caption": caption, "file": name})

    def save(self, path: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch, atomic(path) as draft:
            for name, picture in self.pictures.items():
                if isinstance(picture, Path):
                    shutil.copy(picture, Path(scratch, name))
                else:
                    # Matplotlib is slow to import, and a data sheet has no figure.
                    from imitant.reporting.figure_fonts import apply_font_fallback

                    apply_font_fallback(picture)
                    picture.savefig(Path(scratch, name))
            content = {"title": self.title, "subtitle": self.subtitle, "blocks": self.blocks}
            content |= {"layout": self.layout, "signature": BLANK_CHECKSUM}
            text = json.dumps(content, ensure_ascii=False)
            fallback = find_font_fallback([text])
            # Inside JSON, the backslash of an escape must itself be escaped.
            text = text.translate({ord(c): "\\" + fallback.escape_missing(c) for c in fallback.missing_characters})
            Path(scratch, "content.json").write_text(text, "utf-8")
            Path(scratch, "fonts.json").write_text(json.dumps([font.family for font in fallback.fonts]))
            (font_directory := Path(scratch, "fonts")).mkdir()
            for index, font in enumerate(fallback.fonts):
                (font_directory / f"{index}{font.path.suffix}").symlink_to(font.path)
            Path(scratch, "main.typ").write_bytes(files(__package__).joinpath("template.typ").read_bytes())
            pdf = typst.compile(Path(scratch, "main.typ"), font_paths=[font_directory], ignore_system_fonts=True)
            draft.write_bytes(fill_checksum(pdf))
            require_replaceable(path)
