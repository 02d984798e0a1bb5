import os
from pathlib import Path

import pytest
from hypothesis import settings
from support.server import FakeOpenAI

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    folder = os.environ.get("HARNESS_EXT_REFERENCE_DATA")
    if not folder:
        pytest.skip("HARNESS_EXT_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture
def server():
    with FakeOpenAI() as running:
        yield running


@pytest.fixture(scope="session")
def tiny_path(tmp_path_factory):
    """A saved random Llama with a chat template."""
    from support.models import tiny_model, tiny_tokenizer

    folder = tmp_path_factory.mktemp("tiny")
    tiny_model("llama").save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return str(folder)
