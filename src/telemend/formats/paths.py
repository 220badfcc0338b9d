"""The files that a path, folder, glob or list names."""

import glob
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from telemend.formats import limits
from telemend.support.errors import InputError
from telemend.support.files import PathLike

_LIKE_A_TRACE = r"\.(?:log|out|s?trace|stderr|\d+)$|^(?:syslog|messages|secure)(?:-\d+)?$"


def as_paths(source: PathLike | Sequence[PathLike]) -> list[Path]:
    sources = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    if not sources or not all(isinstance(one, str | os.PathLike) for one in sources):
        raise InputError("read takes a file, a folder, a glob or a list of them; telemend.Series takes frames")
    return [Path(one).expanduser() for one in sources]


def find_files(sources: list[Path], is_data: Callable[[Path], bool]) -> list[Path]:
    """Each file once. Of a folder or a glob, only those that `is_data` accepts, in natural order."""
    files = {path.resolve(): path for one in sources for path in _expand(one, is_data)}
    limits.check_files(sources[0], len(files))
    return list(files.values())


def _expand(path: Path, is_data: Callable[[Path], bool]) -> list[Path]:
    if path.is_dir():
        if (path / "train").is_dir() and (path / "test").is_dir():
            raise InputError(f"{path}: holds both training and test data; name {path / 'train'} or {path / 'test'}")
        pattern = f"{glob.escape(str(path))}/**"
    elif path.exists():
        return [path]
    elif re.search(r"[*?\[]", str(path)):
        pattern = str(path)
    else:
        raise InputError(f"{path}: there is no such file or folder; check the path")
    matches = map(Path, glob.iglob(pattern, recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    files = [file for file in matches if file.is_file()]
    found = list(filter(is_data, files)) or [file for file in files if re.search(_LIKE_A_TRACE, file.name)]
    if not found:
        raise InputError(
            f"{path}: no CSV, Parquet, JSON Lines, xlsx or npy file is there, and no trace; check the path"
        )
    return sorted(found, key=_natural_order)


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
