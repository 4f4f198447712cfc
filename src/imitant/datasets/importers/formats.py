"""Find the format of a user's files from their content, and call its reader."""

from functools import partial
from pathlib import Path

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.datasets.importers.archives import read_hdf5, read_npz
from imitant.datasets.importers.arrow_sets import read_arrow
from imitant.datasets.importers.joining import join
from imitant.datasets.importers.log import Log, canonical
from imitant.datasets.importers.minari_sets import is_minari, read_minari
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.importers.sources import ParquetSource
from imitant.datasets.importers.state_mapping import read_point_words, read_stray_words
from imitant.datasets.importers.step_tables import read_folder, read_sinergym_episodes, read_steps, tables_named
from imitant.datasets.importers.tables import Table, is_workbook, open_tables
from imitant.datasets.importers.trends import is_ragged, long_columns, own_clocks, read_points

_ABOUT = ("readme", "license")


def read_log(path: Path, interface: Interface | None, settings: DemoSettings) -> Log:
    if settings.mask and path.exists() and not _is_hdf5(path):
        raise ImitantError(f"demos.mask = {settings.mask!r} needs a robomimic file, and {path} is not one.")
    if path.is_file():
        return _read_file(path, interface, settings)
    if not path.is_dir():
        raise ImitantError(f"There are no demonstrations at {path}: it does not exist.")
    for folder in (path, path / "data"):
        if is_minari(folder):
            return read_minari(folder, interface)
    for pattern in ("", "monitor/", "episode-*/monitor/"):
        if found := [file.parent for file in path.glob(f"{pattern}simulated_actions.csv")]:
            in_order = sorted(found, key=lambda monitor: (len(monitor.parent.name), monitor.parent.name))
            return read_sinergym_episodes(in_order, interface, settings)
    if found := sorted(path.glob("data-*.arrow")):
        return read_arrow(path, found)
    if found := sorted(path.glob("data/chunk-*/*.parquet")):
        return _read_tables(path, [Table(ParquetSource(path, found))], interface, settings)
    return _read_other_folder(path, interface, settings)


def _is_hdf5(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x89HDF"


def _read_other_folder(path: Path, interface: Interface | None, settings: DemoSettings) -> Log:
    """Tables of observations and actions, or trends, which may lie in a folder for each piece of plant."""
    folders = [path] if tables_named(path) else [child for child in sorted(path.glob("[!.]*")) if child.is_dir()]
    files = [file for folder in folders for file in tables_named(folder) if not file.name.lower().startswith(_ABOUT)]
    if not files or any(tables_named(folder, "observation") for folder in folders):
        return read_folder(path, interface, settings)
    # An excluded file is not opened, so it need not be a table of times at all.
    stems = {canonical(name) for file in files for name in (file.stem, file.name)}
    unwanted = set(map(canonical, settings.exclude))
    files = [file for file in files if not {canonical(file.stem), canonical(file.name)} & unwanted] or files
    settings = settings.model_copy(update={"exclude": [n for n in settings.exclude if canonical(n) not in stems]})
    try:
        tables = [table for file in files for table in open_tables(file)]
    except ImitantError as error:
        raise ImitantError(f"{error} If it is no trend, put its name in demos.exclude.") from None
    return _read_tables(path, tables, interface, settings)


def _read_file(path: Path, interface: Interface | None, settings: DemoSettings) -> Log:
    if path.name.lower().startswith("observations") and tables_named(path.parent, "action"):
        raise ImitantError(f"{path} is one file of a set. Name its folder, {path.parent}.")
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"\x89HDF":
        return read_hdf5(path, interface, settings)
    if start == b"\xff\xff\xff\xff":
        return read_arrow(path, [path])
    if start == b"PK\x03\x04" and not is_workbook(path):
        return read_npz(path, settings)
    return _read_tables(path, open_tables(path), interface, settings)


def _read_tables(path: Path, tables: list[Table], interface: Interface | None, settings: DemoSettings) -> Log:
    """One table of steps, or else points to be joined on time."""
    if len(tables) == 1 and not (own_clocks(tables[0]) or long_columns(tables[0], settings)):
        tables[0].read_stray_words = partial(read_stray_words, settings)
        log = read_steps(tables, tables[0], tables[0], interface, settings)
        if settings.missing in ("refuse", "drop") or not is_ragged(log):
            return log
    for table in tables:
        table.read_stray_words = partial(read_point_words, settings, table.path if len(tables) > 1 else None)
    points, notes = read_points(tables, settings)
    return join(points, path, interface, settings).noting(*notes)
