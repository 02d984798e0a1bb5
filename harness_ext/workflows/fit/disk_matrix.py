"""A matrix too large for memory, written by rows and read by blocks of columns."""

import shutil
import tempfile
import threading
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness_ext.errors import UserError

BLOCK_COLUMNS = 1024
Matrix = NDArray[np.float32]


class DiskMatrix:
    """Stores a matrix in an unnamed file, which goes away however the process ends."""

    def __init__(self, rows: int, columns: int, folder: Path) -> None:
        needed, free = 4 * rows * columns, shutil.disk_usage(folder).free
        if needed > free:
            raise UserError(
                f"The fit needs {needed / 1e9:.1f} GB of scratch space in {folder}, which has "
                f"{free / 1e9:.1f} GB. Write the artefact to a larger disk, or use fewer texts."
            )
        self.rows, self.columns = rows, columns
        self.block_starts = range(0, columns, BLOCK_COLUMNS)
        self._written = 0
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def append(self, rows: Matrix) -> None:
        for start in self.block_starts:
            part = np.ascontiguousarray(rows[:, start : start + BLOCK_COLUMNS], np.float32)
            self._file.seek(4 * (start * self.rows + self._written * part.shape[1]))
            self._file.write(part.data)
        self._written += len(rows)

    def block(self, start: int) -> Matrix:
        """Read all rows of the block of columns that begins at `start`."""
        block = np.empty((self.rows, min(BLOCK_COLUMNS, self.columns - start)), np.float32)
        with self._lock:
            self._file.seek(4 * start * self.rows)
            self._file.readinto(block.data)
        return block

    def take(self, columns: NDArray[np.intp]) -> Matrix:
        taken = np.empty((self.rows, len(columns)), np.float32)
        starts = columns - columns % BLOCK_COLUMNS
        for start in np.unique(starts):
            wanted = starts == start
            taken[:, wanted] = self.block(int(start))[:, columns[wanted] - start]
        return taken

    def close(self) -> None:
        self._file.close()
