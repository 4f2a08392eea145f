"""Which files under a path are data, and the symbol that each one's name gives it."""

import re
from collections import Counter
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from finazsm.errors import BadInput
from finazsm.reading import columns
from finazsm.reading.binary import BINARY_FORMATS
from finazsm.reading.sources import COMPRESSIONS, SPREADSHEETS, TEXT_FORMATS, format_of

#: In a folder of data these may be settings or workings, or a copy of a file beside them.
SOMETIMES_DATA = (*SPREADSHEETS, ".json")
EXTENSIONS = (*BINARY_FORMATS, *TEXT_FORMATS, *SOMETIMES_DATA, *COMPRESSIONS)
NOT_DATA = re.compile(r"\.|~\$|(readme|license|licence|sources|notes|notice|checksums?)(\.txt)?$", re.I)
#: A year, a month or a day at the end of a name.
PERIOD = re.compile(r"(?:^|[-_ .]+|(?<=[A-Za-z])(?=\d{6}))(?:19|20)\d\d(?:[-_.]?[01]\d(?:[-_.]?[0-3]\d)?)?$")
PARTITION = re.compile(r"(\w+)=(.+)")
PERIOD_FOLDER = re.compile(r"(?i:year|month|day|date|dt|hour)=.*|(?:19|20)\d\d[-\d]*")
#: What pyarrow, Spark and Dask call a piece of a dataset; and, in a partition, DuckDB and Polars too.
HASHED = re.compile(r"[0-9a-f]{32}|part[-.]\d")
PIECE = re.compile(rf"{HASHED.pattern}|data_\d+\.|0+\d?\.")
BAR_TYPE = re.compile(r"(.+)-\d+-[A-Z_]+-[A-Z]+-(?:EX|IN)TERNAL")  # a folder of a Nautilus catalog
MAX_DEPTH = 3


def stem(path: Path) -> str:
    """Without the extensions of formats only, so that BRK.B.csv.gz is BRK.B."""
    while path.suffix.lower() in EXTENSIONS:
        path = path.with_suffix("")
    return path.name


def data_files(path: Path) -> dict[Path, str]:
    if not path.exists():
        raise BadInput(f"{path} does not exist. Give a file of bars, or a folder of them.")
    files = _walk(path, path.resolve().name, 0) if path.is_dir() else {path: stem(path)}
    if not files:
        raise BadInput(f"{path} holds no data files. Their names must end in one of {', '.join(EXTENSIONS)}.")
    files = {file: _dataset_symbol(file) or name for file, name in files.items()}
    # A bar type is called by its instrument, unless that has several.
    instruments = {name: match[1] for name in files.values() if (match := BAR_TYPE.fullmatch(name))}
    counts = Counter(instruments.values())
    short = {name: instrument for name, instrument in instruments.items() if counts[instrument] == 1}
    return {file: short.get(name, name) for file, name in files.items()}


def _dataset_symbol(file: Path) -> str | None:
    """Where a program has named the file, its folders name the symbol: symbol=KO, or KO.parquet."""
    folders = [folder.name for folder in (file.parent.resolve() / file.name).parents]
    if BAR_TYPE.fullmatch(folders[0]) and file.suffix.lower() in BINARY_FORMATS:
        return folders[0]
    partitions = list(takewhile(bool, map(PARTITION.fullmatch, folders)))
    for partition in filter(None, partitions):
        if columns.matches("symbol", [partition[1]]):
            return unquote(partition[2])
    if file.suffix.lower() not in BINARY_FORMATS or not (PIECE if partitions else HASHED).match(file.name):
        return None
    nearest = next(folder for folder in folders if not PERIOD_FOLDER.fullmatch(folder))
    return unquote(stem(Path(nearest.rpartition("=")[2])))


def _walk(folder: Path, label: str, depth: int) -> dict[Path, str]:
    """`label` names files that only a period names: the nearest folder that is no period itself."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not NOT_DATA.match(entry.name))
    except OSError as error:
        raise BadInput(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from None
    if any(BAR_TYPE.fullmatch(entry.name) for entry in folder.glob("bar/*")):
        entries = [folder / "bar"]  # the rest of a Nautilus catalog is instruments and ticks
    files = [entry for entry in entries if not entry.is_dir() and entry.suffix.lower() in EXTENSIONS]
    names: dict[Path, str] = {}
    for kind in (False, True):
        names |= _named([file for file in files if sometimes_data(file) == kind], folder, label, depth)
    for entry in entries:
        below = depth + (not PARTITION.fullmatch(entry.name))
        if entry.is_dir() and below <= MAX_DEPTH:
            names |= _walk(entry, label if PERIOD.fullmatch(entry.name) else entry.name, below or 1)
    return names


def _named(files: list[Path], folder: Path, label: str, depth: int) -> dict[Path, str]:
    names = {file: stem(file) for file in files}
    prefixes = {file: PERIOD.sub("", name) for file, name in names.items() if PERIOD.search(name)}
    if depth and PERIOD.fullmatch(folder.name):  # 2024/01.csv
        prefixes |= {file: "" for file, name in names.items() if name.isdigit()}
    counts = Counter(prefixes.values())
    if len(prefixes) == len(names) and len(counts) == 1 and (depth or "" in counts):
        return dict.fromkeys(names, label)
    return names | {file: prefix for file, prefix in prefixes.items() if prefix and counts[prefix] > 1}


def sometimes_data(file: Path) -> bool:
    return format_of(file) in SOMETIMES_DATA


def is_part(file: Path) -> bool:
    """Whether the name says that the file is one piece of a longer series."""
    return bool(PERIOD.search(stem(file)) or PERIOD.fullmatch(file.parent.name) or _dataset_symbol(file))
