"""Which files under a path are data, and the symbol that each one's name gives it."""

import re
from collections import Counter
from pathlib import Path

from finazsm.errors import BadInput
from finazsm.reading.cells import BINARY_FORMATS
from finazsm.reading.text import COMPRESSIONS, TEXT_FORMATS

EXTENSIONS = (*BINARY_FORMATS, *TEXT_FORMATS, *COMPRESSIONS)
NOT_DATA = re.compile(r"\.|~\$|(readme|license|licence|sources|notes|notice|checksums?)(\.txt)?$", re.I)
#: A year, a month or a day at the end of a name.
PERIOD = re.compile(r"(?:^|[-_ .]+|(?<=[A-Za-z])(?=\d{6}))(?:19|20)\d\d(?:[-_.]?[01]\d(?:[-_.]?[0-3]\d)?)?$")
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
    return files


def _walk(folder: Path, label: str, depth: int) -> dict[Path, str]:
    """`label` names files that only a period names: the nearest folder that is no period itself."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not NOT_DATA.match(entry.name))
    except OSError as error:
        raise BadInput(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from None
    names = {e: stem(e) for e in entries if not e.is_dir() and e.suffix.lower() in EXTENSIONS}
    prefixes = {file: PERIOD.sub("", name) for file, name in names.items() if PERIOD.search(name)}
    if depth and PERIOD.fullmatch(folder.name):  # 2024/01.csv
        prefixes |= {file: "" for file, name in names.items() if name.isdigit()}
    counts = Counter(prefixes.values())
    if len(prefixes) == len(names) and len(counts) == 1 and (depth or "" in counts):
        names = dict.fromkeys(names, label)
    else:
        names |= {file: prefix for file, prefix in prefixes.items() if prefix and counts[prefix] > 1}
    for entry in entries:
        if entry.is_dir() and depth < MAX_DEPTH:
            names |= _walk(entry, label if PERIOD.fullmatch(entry.name) else entry.name, depth + 1)
    return names


def is_part(file: Path) -> bool:
    """Whether the name says that the file is one period of a longer series."""
    return bool(PERIOD.search(stem(file)) or PERIOD.fullmatch(file.parent.name))
