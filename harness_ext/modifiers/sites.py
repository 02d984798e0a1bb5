"""Places in a model that an edit can name, whatever backend runs the model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from harness_ext.errors import UserError, suggest

SiteKind = Literal["linear", "mlp", "heads", "residual"]
_LINEAR_IN_LAYER = re.compile(r"linear:\D*\.(\d+)\.(.+)")
# In a layer with attention, the linear layers that make no keys or values.
_FOR_ITS_OWN_TOKEN = re.compile(
    r"(mlp|ffn|feed_forward)\..+|fc[12]|\w+\.(q_(._)?proj|o_proj|out_proj|c_proj|dense)"
)


@dataclass(frozen=True)
class Site:
    """A vector of units that the model computes for every token. Written `kind:place`."""

    name: str

    @classmethod
    def linear(cls, path: str) -> Self:
        """Name a linear layer's output by its path in the base model: `layers.3.mlp.up_proj`."""
        return cls(f"linear:{path}")

    @classmethod
    def mlp(cls, layer: int) -> Self:
        """Name the output of the activation function in a layer's MLP. Layers count from 0."""
        return cls(f"mlp:{layer}")

    @classmethod
    def heads(cls, layer: int) -> Self:
        """Name the outputs of a layer's attention heads, side by side, before their projection."""
        return cls(f"heads:{layer}")

    @classmethod
    def residual(cls, layer: int) -> Self:
        """Name the residual stream as it leaves a layer. Layers count from 0."""
        return cls(f"residual:{layer}")

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class ModelInfo:
    """Describes a model to modifiers, whatever backend runs it."""

    name: str
    widths: Mapping[Site, int]
    """The number of units at each site, in the order of the module tree."""
    vocab_size: int
    """The number of logits, which can exceed the tokenizer's size."""
    weight_sample: tuple[float, ...]
    """A few embedding values, which tell models of one shape apart."""
    tokenizer: Any = None
    unresized_sample: tuple[float, ...] = ()
    """`weight_sample` as it was before lm-eval resized the embeddings for an adapter."""
    heads: Mapping[Site, int] = field(default_factory=dict)
    """The number of attention heads at each `heads` site."""

    @property
    def layers(self) -> int:
        return len(self.sites("residual"))

    def sites(self, kind: SiteKind) -> list[Site]:
        return [site for site in self.widths if site.kind == kind]

    def width(self, site: Site) -> int:
        if site not in self.widths:
            hint = suggest(site.name, [s.name for s in self.widths if s.kind == site.kind])
            raise UserError(f"The model never computes {site}, so it cannot be edited. {hint}")
        return self.widths[site]

    def later_tokens_read(self, site: Site) -> bool:
        """Whether a token's vector at the site can affect later tokens. True if in doubt."""
        parts: dict[int, set[str]] = {}
        for linear in filter(None, (_LINEAR_IN_LAYER.fullmatch(s.name) for s in self.widths)):
            parts.setdefault(int(linear[1]), set()).add(linear[2].rpartition(".")[2])
        last = max([self.layers - 1, *parts])  # Gemma 3n has no residual site.
        # Gemma 3n's and 4's last layers use the keys and values of earlier ones.
        while "q_proj" in parts.get(last, ()) and not any(p[0] in "kv" for p in parts[last]):
            last -= 1
        if found := _LINEAR_IN_LAYER.fullmatch(site.name):
            layer, is_after_keys = int(found[1]), bool(_FOR_ITS_OWN_TOKEN.fullmatch(found[2]))
        elif site.kind == "linear":
            return True
        else:
            layer, is_after_keys = int(site.name.partition(":")[2]), True
        is_known = site.kind == "residual" or Site.heads(layer) in self.widths
        return layer < last or (layer == last and not (is_known and is_after_keys))

    def head_units(self, layer: int, head: int) -> range:
        """Return the units of `Site.heads(layer)` that are one head's. Heads count from 0."""
        width, count = self.width(site := Site.heads(layer)), self.heads[site]
        if not 0 <= head < count:
            raise UserError(f"Layer {layer} has no head {head}. Choose from 0 to {count - 1}.")
        return range(head * width // count, (head + 1) * width // count)
