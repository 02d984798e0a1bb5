import json
import os
import random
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


@pytest.fixture(scope="session")
def corpus_path(tmp_path_factory):
    """Twelve texts of varied length in each of three made-up languages."""
    rng = random.Random(0)
    alphabets = {"en": "abcdefgh  ", "ru": "абвгдеж ", "ja": "あいうえお日本"}
    path = tmp_path_factory.mktemp("corpus") / "corpus.jsonl"
    rows = [
        {"lang": language, "text": "".join(rng.choices(letters, k=rng.randint(4, 30))) + "."}
        for _ in range(12)
        for language, letters in alphabets.items()
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.fixture(scope="session")
def neurons_path(tmp_path_factory, corpus_path):
    """AP neurons of the default tiny model."""
    from harness_ext import fit, load_corpus
    from harness_ext.testing import tiny_model, tiny_tokenizer

    path = tmp_path_factory.mktemp("neurons") / "neurons.safetensors"
    fit("ap_neuron", tiny_model(), tiny_tokenizer(), load_corpus(corpus_path), path, k=20)
    return path


@pytest.fixture(scope="session")
def leaderboard_results(tmp_path_factory, neurons_path):
    from support.leaderboard import write_results

    return write_results(tmp_path_factory.mktemp("results"), neurons_path)


@pytest.fixture(scope="session")
def site(leaderboard_results, tmp_path_factory):
    from support.leaderboard import MARKUP

    from harness_ext.cli import main

    folder = tmp_path_factory.mktemp("site")
    words = ["--title", MARKUP, "--intro", f"Ours. {MARKUP}", "--link", "https://example.org/'\"<"]
    assert main(["leaderboard", str(leaderboard_results), "-o", str(folder), *words]) == 0
    return folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Points `datasets` at a local folder, and gives a function that puts a Parquet file there."""
    import datasets
    import pyarrow.parquet

    root, load = tmp_path / "hub", datasets.load_dataset

    def load_locally(path, data_files=None, **arguments):
        if data_files:
            arguments["data_files"] = data_files.replace("hf://datasets", str(root))
        else:
            path = str(root / path)
        return load(path, cache_dir=tmp_path / "cache", **arguments)

    def put(name, columns):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(pyarrow.table(columns), root / name)
        return root / name

    monkeypatch.setattr(datasets, "load_dataset", load_locally)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return put


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("harness_ext.backends.hosted.pacing.BACKOFF", 0.001)
    monkeypatch.setattr("harness_ext.backends.hosted.pacing.RATE_LIMIT_BACKOFF", 0.001)
    with FakeOpenAI() as running:
        yield running


@pytest.fixture(scope="session")
def tiny_path(tmp_path_factory):
    """A saved random Llama with a chat template."""
    from harness_ext.testing import tiny_model, tiny_tokenizer

    folder = tmp_path_factory.mktemp("tiny")
    tiny_model("llama").save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return str(folder)


def pytest_terminal_summary(terminalreporter):
    """List what `ext` refused among the model families."""
    reports = terminalreporter.stats.get("passed", [])
    for line in sorted(v for r in reports for k, v in r.user_properties if k == "refused"):
        terminalreporter.line(f"REFUSED {line}")
