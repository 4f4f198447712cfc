"""The encoding of a table is detected from the whole file, and invalid bytes are errors."""

import pytest

from imitant import ImitantError, load_demonstrations

ROWS = "room;action\n" + f"20,5;{'Heizen':<1000}\n" * 1100


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_non_ascii_character_may_be_in_the_last_row(tmp_path, encoding):
    (tmp_path / "log.csv").write_text(ROWS + "24,5;Kühlen\n", encoding)
    assert load_demonstrations(tmp_path / "log.csv").interface.column_info[-1]["states"].keys() == {"heizen", "kühlen"}


@pytest.mark.parametrize(
    "content",
    [ROWS.encode() + b"24,5;K\x81hlen\n", ROWS.encode("utf-16") + b"2"],
    ids=["undefined in Windows-1252", "truncated UTF-16"],
)
def test_an_invalid_byte_is_refused(tmp_path, content):
    (tmp_path / "log.csv").write_bytes(content)
    with pytest.raises(ImitantError, match="as UTF-8"):
        load_demonstrations(tmp_path / "log.csv")
