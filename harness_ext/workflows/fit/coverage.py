"""Saying how much of a model a fit has read, where its neurons are not all within reach."""

from collections.abc import Collection

from harness_ext.backends.hf.layout import ROUTED_EXPERTS, Layout, decoder_layers
from harness_ext.modifiers.sites import Site


def partial_coverage(layout: Layout, read: Collection[Site]) -> str | None:
    """Describe what a fit of neurons covered, if it left out experts or whole layers."""
    neurons = [site for site in read if site.kind in ("linear", "mlp")]
    modules = {layout.outputs[site].module for site in neurons}
    layers = decoder_layers(layout.model)
    covered = sum(not modules.isdisjoint(layer.modules()) for layer in layers)
    weights = {name: weight.numel() for name, weight in layers.named_parameters()}
    experts = sum(size for name, size in weights.items() if ROUTED_EXPERTS.search(name))
    if not neurons or (covered == len(layers) and not experts):
        return None
    units = sum(map(layout.info.width, neurons))
    left_out = (
        f" It leaves out the routed experts, which hold {experts / sum(weights.values()):.0%} of "
        "the layers' weights, since each sees only some tokens."
    )
    return (
        f"The fit covers {units:,} units at {len(neurons)} sites, in {covered} of {len(layers)} "
        f"layers.{left_out * bool(experts)}"
    )
