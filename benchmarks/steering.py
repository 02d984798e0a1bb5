"""How often text from a neutral prompt is in the target language, with and without AP neurons."""

import argparse
from contextlib import nullcontext
from pathlib import Path

import torch
from measure import show

from harness_ext import Artefact, load_modifier, modify
from harness_ext.harness.loading import load_hf
from harness_ext.text.degenerate import degeneracy
from harness_ext.text.detection import load_detector

SAMPLES, NEW_TOKENS = 50, 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("artefact", type=Path)
    path = parser.parse_args().artefact
    record = Artefact.load(path, "ap_neuron").record
    lm, neurons = load_hf(f"pretrained={record.model}"), load_modifier("ap_neuron", file=path)
    prompts = lm.tokenizer(["1."] * SAMPLES, return_tensors="pt").to(lm.device)

    def sample(language: str | None) -> list[str]:
        torch.manual_seed(0)
        settings = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
        with modify(lm.model, neurons, language=language) if language else nullcontext():
            tokens = lm.model.generate(**prompts, **settings, do_sample=True, temperature=0.8)
        return lm.tokenizer.batch_decode(tokens, skip_special_tokens=True)

    def share(texts: list[str], language: str) -> float:
        return sum(load_detector().language(text) == language for text in texts) / SAMPLES

    plain, rows = sample(None), []
    for language in record.languages:
        texts = sample(language)
        rows.append(
            {
                "language": language,
                "without": share(plain, language),
                "with": share(texts, language),
                "degenerate with": sum(bool(degeneracy(text)) for text in texts) / SAMPLES,
            }
        )
    show(f"{SAMPLES} samples of {NEW_TOKENS} tokens after '1.'", rows)


if __name__ == "__main__":
    main()
