"""Files that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tamis._core.errors import InputError


def check_writable(path: Path) -> None:
    """Refuse a place where a finished file could not be moved."""
    # Moving a file onto a device or a pipe would replace it, not write to it.
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Name an ordinary file.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist. Create it, or name another.")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends without an error."""
    check_writable(path)
    target = path.resolve()
    # A rename is atomic only within one file system, so the draft lies beside its target.
    with TemporaryDirectory(dir=target.parent, prefix=".tamis-") as folder:
        draft = Path(folder, path.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
