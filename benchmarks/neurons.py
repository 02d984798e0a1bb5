"""Fitting and forcing AP neurons, beside scikit-learn and the bare model."""

import argparse
import statistics
import tempfile
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from measure import isolated, peak_gigabytes, show, timed
from sklearn.metrics import average_precision_score

from harness_ext import Activations, Site, fit, load_corpus, load_modifier, modify
from harness_ext.benchmarks.confusion.sources import questions
from harness_ext.harness.loading import load_hf
from harness_ext.plugins.ap_neuron import ApFitter
from harness_ext.plugins.average_precision import average_precision
from harness_ext.workflows.fit.capture import batches, pad
from harness_ext.workflows.fit.corpus import Corpus
from harness_ext.workflows.fit.disk_matrix import DiskMatrix

TEXTS, LANGUAGES, LLAMA_2_NEURONS = 3500, 7, 1_359_872
LABELS = np.arange(TEXTS) % LANGUAGES


def scoring() -> dict[str, Any]:
    """All seven languages, on one core each."""
    means = np.random.default_rng(0).standard_normal((TEXTS, 4096), np.float32)
    ours, scores = timed(lambda: average_precision(means, LABELS))
    peer, expected = timed(
        lambda: [
            [average_precision_score(language == LABELS, column) for column in means.T[:256]]
            for language in range(LANGUAGES)
        ]
    )
    np.testing.assert_allclose(scores[:, :256], expected, atol=1e-9)
    ours, peer = 1e6 * ours / 4096, 1e6 * peer / 256
    return {"scikit-learn, us per neuron": peer, "ours": ours, "ratio": peer / ours}


def at_scale() -> dict[str, Any]:
    """Store, score and select among as many neurons as Llama-2-7B has. Needs 19 GB of disk."""
    rng = np.random.default_rng(0)
    with closing(DiskMatrix(TEXTS, LLAMA_2_NEURONS, Path.cwd())) as means:
        for _ in range(TEXTS // 50):
            means.append(rng.random((50, LLAMA_2_NEURONS), np.float32))
        widths = {Site.linear("all"): LLAMA_2_NEURONS}
        activations = Activations(widths, list("abcdefg"), LABELS, means)
        seconds, _ = timed(lambda: ApFitter().select(activations))
    return {"neurons": LLAMA_2_NEURONS, "seconds": seconds, "peak GB": peak_gigabytes()}


def bundled_corpus() -> Corpus:
    languages = ("de", "en", "es", "fr", "ja", "zh")
    texts = {code: [str(item.reference) for item in questions(code, None)] for code in languages}
    return Corpus("bundled references", texts)


def whole_fit(model: str, corpus: Corpus, output: Path) -> dict[str, Any]:
    lm = load_hf(f"pretrained={model}")
    tokens = [text for texts in corpus.texts.values() for text in lm.tokenizer(texts).input_ids]

    @torch.inference_mode()
    def bare(count: int) -> None:
        for batch in batches(tokens[:count], 1024):
            ids, _ = pad([tokens[index] for index in batch], lm.device)
            lm.model.base_model(input_ids=ids, use_cache=False)

    bare(16)
    peer, _ = timed(lambda: bare(len(tokens)))
    ours, _ = timed(
        lambda: fit("ap_neuron", lm.model, lm.tokenizer, corpus, output, batch_tokens=1024)
    )
    return {"texts": len(tokens), "forward passes, s": peer, "fit": ours, "ratio": ours / peer}


def forcing(model: str, artefact: Path, language: str) -> list[dict[str, Any]]:
    modifier = load_modifier("ap_neuron", file=artefact, language=language)
    return forcing_slowdowns(load_hf(f"pretrained={model}"), modifier, 25)


def forcing_slowdowns(lm: Any, modifier: Any, runs: int) -> list[dict[str, Any]]:
    """Many short runs in turn, since the difference is smaller than a machine's drift."""
    rows = []
    for batch in (1, 16, 64):
        ids = torch.arange(100, 100 + 4 * batch, device=lm.device).view(batch, 4)

        def seconds(modified: bool, ids: torch.Tensor = ids) -> float:
            settings = {"min_new_tokens": 12, "max_new_tokens": 12, "do_sample": False}
            with modify(lm.model, modifier) if modified else nullcontext():
                return timed(lambda: lm.model.generate(ids, **settings))[0]

        ratios = [seconds(True) / seconds(False) for _ in range(runs)]
        rows.append({"batch": batch, "slowdown, %": 100 * statistics.median(ratios) - 100})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["scoring", "scale", "fit", "forcing"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument(
        "--corpus", help="as for `harness-ext fit`; by default the bundled references"
    )
    parser.add_argument("--texts", type=int, default=100, help="per language")
    options = parser.parse_args()
    if "scoring" in options.parts:
        show("AP scoring", [isolated(scoring)])
    if "scale" in options.parts:
        show("AP at scale", [isolated(at_scale)])
    if {"fit", "forcing"} & set(options.parts):
        whole = load_corpus(options.corpus) if options.corpus else bundled_corpus()
        corpus = Corpus(whole.name, {k: v[: options.texts] for k, v in whole.texts.items()})
        with tempfile.TemporaryDirectory() as folder:
            artefact = Path(folder) / "neurons.safetensors"
            show("A whole fit", [isolated(whole_fit, options.model, corpus, artefact)])
            if "forcing" in options.parts:
                rows = isolated(forcing, options.model, artefact, max(corpus.texts))
                show("Generation with 2,000 forced neurons", rows)


if __name__ == "__main__":
    main()
