"""Steering with a difference of mean residual streams between languages."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from tqdm import tqdm

from harness_ext import (
    AddUnits,
    Context,
    FittedModifier,
    Fitter,
    Modifier,
    Site,
    UserError,
    degeneracy,
    hookimpl,
    language_code,
    language_name,
    load_detector,
)

if TYPE_CHECKING:
    from harness_ext import FitRun

_DEPTHS = (0.25, 0.5, 0.75, 0.9)
_STRENGTHS = (0.25, 0.5, 0.75, 1.0, 2.0)
_ALL_LAYERS_FACTORS = (0.5, 1.0, 1.5, 2.0)
_SEARCH_STRENGTH = 1.0
_DRIFT_PROMPTS, _DRIFT_TOKENS = 4, 32
_UNFITTED_FACTOR = 0.5  # On SmolLM2-135M, no other did better in German, Spanish or Chinese.
# Model-written, and in no benchmark of ours.
_QUESTIONS = (
    "How should I prepare for a first day at a new job?",
    "Describe a quiet village at dawn.",
    "What makes a good neighbour?",
    "Why do people keep diaries?",
    "Suggest a game for a long car journey.",
    "How is a candle made?",
    "What should I pack for a weekend of camping?",
    "Explain why shops put goods on sale.",
)


class LanguageVector(FittedModifier):
    """Add the target language's direction to the residual stream."""

    name = "language_vector"
    edit_types = (AddUnits,)

    layer: NonNegativeInt | Literal["all"] | None = None
    """The layer to add it after, by default the fit's choice; or all, for ReCoVeR's form."""
    strength: float | None = None
    """What to multiply it by. By default, what the fit chose for the language."""

    def edits(self, context: Context) -> list[AddUnits]:
        fitted = self.arrays(context)
        if self.layer == "all":
            default = _UNFITTED_FACTOR * _all_layers_scale(fitted["vectors"])
            chosen = fitted.get("all_layers_strength", default)
            strength = float(np.squeeze(chosen)) if self.strength is None else self.strength
            return _at_all_layers(fitted["vectors"], strength)
        layer = int(fitted["layer"].item()) if self.layer is None else self.layer
        strength = float(fitted["strength"].item()) if self.strength is None else self.strength
        context.model.width(Site.residual(layer))
        return [AddUnits(Site.residual(layer), strength * fitted["vectors"][layer])]


def _at_all_layers(vectors: NDArray[np.float32], strength: float) -> list[AddUnits]:
    """Return ReCoVeR's edits (Sterz et al. 2025), which add unit vectors and keep the norm."""
    return [
        AddUnits(Site.residual(layer), strength * vector / length, skip_first=True, keep_norm=True)
        for layer, vector in enumerate(vectors)
        if (length := np.linalg.norm(vector))
    ]


def _all_layers_scale(vectors: NDArray[np.float32]) -> float:
    """Return the strength at which the layers together add a vector of the usual length.

    No constant would do, as the length of the residual stream differs widely between models.
    """
    return float(np.median(np.linalg.norm(vectors, axis=1))) / len(vectors)


class VectorFitter(Fitter):
    name = "language_vector"

    source: str = "en"
    """The language to steer away from. For itself, or if the corpus lacks it, all the others."""
    held_out: PositiveInt = 8
    """How many texts of each language to keep back as prompts for choosing layer and strength."""
    new_tokens: PositiveInt = 64
    """How long the replies to those prompts are."""
    drift_weight: NonNegativeFloat = 1.0
    """How much of a trial's score, which is at most 1, a nat per token of drift costs."""
    max_drift: NonNegativeFloat = 0.05  # About 2% of a usual loss, in nats per token.
    """The most drift at all layers, for a model that already writes the language when asked."""

    def fit(self, run: "FitRun") -> dict[str, NDArray[Any]]:
        for layer in range(max(run.model.layers, 1)):  # Some models loop, or keep several streams.
            run.model.width(Site.residual(layer))
        for language, texts in run.corpus.texts.items():
            load_detector().check_language(language)
            if len(texts) <= self.held_out:
                raise UserError(f"{language} has only {len(texts)} texts. Lower held_out.")
        arrays: dict[str, NDArray[Any]] = {}
        for language, vectors in tqdm(self._vectors(run).items(), "Choosing layer and strength"):
            judge = _Judge(self, run, language)
            trials = _single_layer_trials(judge, vectors)
            layer, strength = _best(trials)
            all_layers = _all_layers_trials(judge, vectors, self.max_drift)
            arrays |= {
                f"{language}/vectors": vectors,
                f"{language}/layer": np.array([layer]),
                f"{language}/strength": np.array([strength]),
                f"{language}/trials": np.array([(*key, score) for key, score in trials.items()]),
                f"{language}/all_layers_strength": np.array(
                    [max(all_layers, key=all_layers.__getitem__)]
                ),
                f"{language}/all_layers_trials": np.array(list(all_layers.items())),
            }
        return arrays

    def _vectors(self, run: "FitRun") -> dict[str, NDArray[np.float32]]:
        """Return each language's steering vectors, one for each layer."""
        tokens = {language: texts[: -self.held_out] for language, texts in run.tokens.items()}
        # The first position has huge activations, which say nothing of the language.
        with run.activations(run.model.sites("residual"), tokens, skip_first=True) as activations:
            own = [activations.labels == index for index in range(len(tokens))]
            by_unit = activations.score(lambda m: np.stack([m[rows].mean(axis=0) for rows in own]))
        means = dict(zip(tokens, by_unit.reshape(len(own), run.model.layers, -1), strict=True))
        source, vectors = language_code(self.source), {}
        for language, mean in means.items():
            others = [other for other in means if other != language]
            away_from = [means[other] for other in ([source] if source in others else others)]
            vectors[language] = (mean - np.mean(away_from, axis=0)).astype(np.float32)
        return vectors


class _Judge:
    """Scores edits by the replies to held-out prompts, less their drift."""

    def __init__(self, fitter: VectorFitter, run: "FitRun", language: str) -> None:
        self._fitter, self._run, self._language = fitter, run, language
        # A capable model obeys an instruction with any edit or none, so these give it none.
        texts = run.corpus.texts[language][-fitter.held_out :]
        self._prompts = [
            *_QUESTIONS[: fitter.held_out],
            *(f"{text[:200]}\n\nComment on this text." for text in texts),
        ]
        name = language_name(language)
        self._asking = [f"{q} Use {name} for your answer." for q in _QUESTIONS[:_DRIFT_PROMPTS]]
        self._drift_tokens = min(fitter.new_tokens, _DRIFT_TOKENS)
        self._drift_of = run.drift_meter(self._asking, self._drift_tokens)

    def obeys_unmodified(self) -> bool:
        """Return whether most replies to a request for the language are in it, with no edit."""
        replies = self._run.generate(self._asking, [], self._drift_tokens)
        return reply_score(replies, self._language) > 0.5

    def drift(self, edits: Sequence[AddUnits]) -> float:
        return self._drift_of(edits).value or 0

    def score(self, edits: Sequence[AddUnits], drift: float) -> float:
        replies = self._run.generate(self._prompts, edits, self._fitter.new_tokens)
        weight = self._fitter.drift_weight
        return reply_score(replies, self._language) - (weight and weight * drift)


def _single_layer_trials(
    judge: _Judge, vectors: NDArray[np.float32]
) -> dict[tuple[int, float], float]:
    """Return the score of each layer and strength tried: layers first, then strengths."""

    @cache
    def trial(layer: int, strength: float) -> float:
        edits = [AddUnits(Site.residual(layer), strength * vectors[layer])]
        return judge.score(edits, judge.drift(edits))

    layers = sorted({int(depth * len(vectors)) for depth in _DEPTHS})
    trials = {(layer, _SEARCH_STRENGTH): trial(layer, _SEARCH_STRENGTH) for layer in layers}
    layer, _ = _best(trials)
    return trials | {(layer, strength): trial(layer, strength) for strength in _STRENGTHS}


def _all_layers_trials(
    judge: _Judge, vectors: NDArray[np.float32], max_drift: float
) -> dict[float, float]:
    """Return the score of each strength tried at all layers, the weakest first, to win ties.

    If the model does not obey, drift from its replies is what the edit is for, and has no limit.
    """
    is_limited, trials = judge.obeys_unmodified(), dict[float, float]()
    for factor in _ALL_LAYERS_FACTORS:
        edits = _at_all_layers(vectors, strength := factor * _all_layers_scale(vectors))
        if (drift := judge.drift(edits)) > max_drift and is_limited and trials:
            break
        trials[strength] = judge.score(edits, drift)
    return trials


def reply_score(replies: Sequence[str], language: str) -> float:
    """Return the mean score: 1 for a reply in the language, 0 in another, -1 if degenerate."""
    detector = load_detector()
    scores = [-1 if degeneracy(text) else detector.language(text) == language for text in replies]
    return float(np.mean(scores))


def _best(trials: Mapping[tuple[int, float], float]) -> tuple[int, float]:
    """Return the best layer and strength. Ties go to the weakest and then the latest edit."""
    return max(trials, key=lambda key: (trials[key], -key[1], key[0]))


@hookimpl
def harness_ext_modifiers() -> list[type[Modifier]]:
    return [LanguageVector]


@hookimpl
def harness_ext_fitters() -> list[type[Fitter]]:
    return [VectorFitter]
