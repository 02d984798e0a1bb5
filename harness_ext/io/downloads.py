"""Fetching public data. A failure is an error, never a reason to use other data."""

from pathlib import Path
from typing import Any

from harness_ext.errors import UserError


def pinned_file(url: str, sha256: str, remedy: str) -> Path:
    """Return a file's path in the user's cache, downloading and checking it the first time."""
    import pooch

    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", path=pooch.os_cache("harness-ext")))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise UserError(f"Cannot download {url} ({cause}). {remedy}") from None


def hub_dataset(name: str, remedy: str, /, **arguments: Any) -> Any:
    """Load one split of a data set from the Hugging Face Hub."""
    import datasets

    try:
        return datasets.load_dataset(name, **arguments)
    except Exception as error:  # The Hub client, fsspec and Arrow each have their own.
        raise UserError(
            f"Cannot download {arguments.get('data_files', name)} ({type(error).__name__}). "
            f"Check that huggingface.co is in reach. {remedy}"
        ) from None


def hub_parquet(files: str, remedy: str) -> Any:
    return hub_dataset("parquet", remedy, data_files=f"hf://datasets/{files}", split="train")
