"""Models that score how close a reply's content is to a reference, across languages."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from sentencepiece import SentencePieceProcessor
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm
from transformers import AutoModel, AutoTokenizer, RemBertConfig, RemBertForSequenceClassification
from transformers.utils.hub import cached_file

from harness_ext.errors import UserError

_BATCH = 16
_MAX_TOKENS = 512
_BLEURT_SHAPE = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "max_position_embeddings",
    "num_hidden_layers",
    "num_attention_heads",
    "hidden_act",
    "layer_norm_eps",
)
_BLEURT_NAMES = {
    r"^bleurt\.encoder\.embedding_projection": "rembert.encoder.embedding_hidden_mapping_in",
    r"^bleurt\.": "rembert.",
}
Pair = tuple[str, str]


class ContentModel(ABC):
    """Scores each distinct pair once, so an unchanged reply changes by exactly 0."""

    DEFAULT: str

    def __init__(self, name: str | None = None) -> None:
        self.name = name or self.DEFAULT
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._scores: dict[Pair, float] = {}
        try:
            self._model = self._load().to(self._device).eval()
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            cause = str(error).split("\n")[0]
            raise UserError(f"Cannot load the content model {self.name}: {cause}") from None

    def __call__(self, pairs: Sequence[Pair]) -> list[float]:
        new = sorted(set(pairs) - self._scores.keys(), key=lambda pair: (len("".join(pair)), pair))
        with torch.inference_mode():
            for start in tqdm(range(0, len(new), _BATCH), "Scoring content", delay=3, leave=False):
                batch = new[start : start + _BATCH]
                self._scores.update(zip(batch, self._score(batch).tolist(), strict=True))
        return [self._scores[pair] for pair in pairs]

    @abstractmethod
    def _load(self) -> Any: ...

    @abstractmethod
    def _score(self, pairs: Sequence[Pair]) -> torch.Tensor: ...


class Bleurt(ContentModel):
    """BLEURT-20 is RemBERT under other names. Its own package does not run on transformers 5."""

    DEFAULT = "lucadiliello/BLEURT-20"

    def _load(self) -> Any:
        config = json.loads(Path(str(cached_file(self.name, "config.json"))).read_bytes())
        self._pieces = SentencePieceProcessor(model_file=cached_file(self.name, "spm.model"))
        self._start, self._end = self._pieces.piece_to_id(["[CLS]", "[SEP]"])
        shape = {name: config[name] for name in _BLEURT_SHAPE}
        shape |= {"input_embedding_size": config["embedding_size"], "num_labels": 1}
        loaded: Any = RemBertForSequenceClassification.from_pretrained(
            self.name,
            config=RemBertConfig(**shape),
            key_mapping=_BLEURT_NAMES,
            output_loading_info=True,
        )
        model, loading = loaded
        if loading["missing_keys"] or self._pieces.unk_id() in (self._start, self._end):
            raise ValueError("it is not a BLEURT-20 checkpoint.")  # It would score at random.
        return model

    def _score(self, pairs: Sequence[Pair]) -> torch.Tensor:
        tokens, segments = [], []
        for pair in pairs:
            reference, reply = self._pieces.encode(list(pair))
            while len(reference) + len(reply) > _MAX_TOKENS - 3:
                max(reply, reference, key=len).pop()
            tokens.append([self._start, *reference, self._end, *reply, self._end])
            segments.append([0] * (len(reference) + 2) + [1] * (len(reply) + 1))
        ids, mask, types = (
            pad_sequence(list(map(torch.tensor, rows)), batch_first=True).to(self._device)
            for rows in (tokens, [[1] * len(row) for row in tokens], segments)
        )
        logits: torch.Tensor = self._model(ids, attention_mask=mask, token_type_ids=types).logits
        return logits[:, 0]


class Encoder(ContentModel):
    """The cosine between mean-pooled sentence embeddings."""

    DEFAULT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

    def _load(self) -> Any:
        self._tokenizer: Any = AutoTokenizer.from_pretrained(self.name)
        return AutoModel.from_pretrained(self.name)

    def _score(self, pairs: Sequence[Pair]) -> torch.Tensor:
        references, replies = (self._embed(texts) for texts in zip(*pairs, strict=True))
        return torch.cosine_similarity(references, replies)

    def _embed(self, texts: Sequence[str]) -> torch.Tensor:
        limit = min(self._tokenizer.model_max_length, _MAX_TOKENS)
        batch = self._tokenizer(
            list(texts), padding=True, truncation=True, max_length=limit, return_tensors="pt"
        ).to(self._device)
        states: torch.Tensor = self._model(**batch).last_hidden_state
        return torch.sum(states * batch.attention_mask[..., None], dim=1)
