"""The one writer of the user's files. It writes all or nothing, and replaces nothing that the user made or changed.

For each file that it writes, it leaves a receipt in the cache, which is named after the file's path and content.
"""

import csv
import io
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, listing
from harness.core.paths import LINKS_FILE, STORE_FILE, cache_dir, restrict, scratch
from harness.core.records import digest, file_sha256
from harness.tables.formats import protect


def write_files(
    files: Mapping[Path, str | bytes], overwrite: bool, *, personal: bool = False, checksums: Collection[str] = ()
) -> None:
    with new_files(list(files), overwrite, personal=personal, checksums=checksums) as staged:
        for path, content in zip(staged, files.values(), strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def new_files(
    paths: Sequence[Path], overwrite: bool, *, personal: bool = False, checksums: Collection[str] = ()
) -> Iterator[list[Path]]:
    """Where to write each of these files. Only if the block ends well do they all take their places, in this order.

    `personal` files hold people's names or ids.
    """
    check_outputs(paths, overwrite, checksums)
    with _explained(paths[0]), ExitStack() as stack:
        targets, folders = [path.resolve() for path in paths], {}
        for parent in {target.parent for target in targets}:
            parent.mkdir(parents=True, exist_ok=True)
            folders[parent] = stack.enter_context(scratch(parent))
        staged = [folders[target.parent] / target.name for target in targets]
        yield staged
        for new, target in zip(staged, targets, strict=True):
            with new.open("r+b") as file:
                os.fsync(file.fileno())
            if personal:
                restrict(new, target.parent)
            elif target.exists():
                shutil.copymode(target, new)
        check_outputs(paths, overwrite, checksums)  # Someone may have saved one of them meanwhile.
        for new, target in zip(staged, targets, strict=True):
            with suppress(OSError):  # Without a receipt, the next command only needs --overwrite.
                (receipt := _receipt(target, file_sha256(new))).parent.mkdir(parents=True, exist_ok=True)
                receipt.touch()
        for new, target in zip(staged, targets, strict=True):
            new.replace(target)


def check_outputs(paths: Sequence[Path], overwrite: bool, checksums: Collection[str] = ()) -> None:
    """Refuse files that may not be written. A command calls this before any long work."""
    with _explained(paths[0]):
        for path in paths:
            if path.resolve().name.lower().startswith((STORE_FILE, LINKS_FILE)):
                raise InputError(f"--output {path}: nothing may take the place of a workspace's own file")
            if path.exists() and not path.is_file():
                raise InputError(f"--output {path}: this is a folder or a device, and not a file")
        filled = [] if overwrite else [path for path in paths if path.exists() and path.stat().st_size]
        if theirs := [str(path) for path in filled if not is_ours(path, checksums)]:
            raise InputError(
                f"{theirs[0]} already exists, and the harness did not write it, or it has been changed since. "
                + (f"The same holds for {listing(theirs[1:], 4)}. " if theirs[1:] else "")
                + "Nothing was written. Choose another name, or add --overwrite"
            )


def is_ours(path: Path, checksums: Collection[str] = ()) -> bool:
    """Whether the file is as the harness wrote it. `checksums` are those of files that are known to be."""
    return path.is_file() and ((found := file_sha256(path)) in checksums or _receipt(path, found).exists())


def _receipt(path: Path, checksum: str) -> Path:
    return cache_dir() / "written" / digest(str(path.resolve()), checksum, length=32)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [protect(cell) if isinstance(cell, str) else cell for cell in row] for row in (header, *rows)
    )
    return buffer.getvalue()


def sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]], *, bom: bool = True) -> str | bytes:
    """A table for people, as CSV or xlsx. Excel needs the BOM to read a CSV as UTF-8."""
    if path.suffix.lower() == ".csv":
        return ("\ufeff" if bom else "") + csv_text(header, rows)
    if path.suffix.lower() == ".xlsx":
        return _xlsx(header, rows)
    raise InputError(f"--output {path}: the name must end in .csv or .xlsx")


def _xlsx(header: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = openpyxl.Workbook()
    page = book.worksheets[0]
    for row in (header, *rows):
        page.append([ILLEGAL_CHARACTERS_RE.sub("\ufffd", text) or None for text in row])
    for column in page.columns:
        for cell in column:
            cell.data_type, cell.number_format = "s", "@"  # never a formula, a number or a date
        widest = max(len(cell.value or "") for cell in column)
        page.column_dimensions[column[0].column_letter].width = min(70, widest + 2)
    page.freeze_panes = "A2"
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()
