"""Does llama.cpp move next-token log-probabilities under an exported vector as our edit does?

python benchmarks/control_vector.py MODEL.gguf [--server PATH/llama-server]

MODEL.gguf is a GGUF of SmolLM2-135M-Instruct at any precision. It gives the tokenizer and the
layout; the weights are written again in float32, so that rounding hides no difference.
"""

import argparse
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import llama_server
import numpy as np
import torch
from measure import show
from transformers import AutoModelForCausalLM, AutoTokenizer

from harness_ext import load_modifier, modify
from harness_ext.workflows.export import export_control_vector

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["The capital of France is", "My favourite food is", "Once upon a time, there"]
TOP = 50
STRENGTHS = {1: 0.3, 15: 1.0, 29: 4.0}  # By layer, as the stream grows with depth.


def write_in_float32(template, model, path):
    reader, writer = gguf.GGUFReader(template), gguf.GGUFWriter(path, "llama")
    for name, field in reader.fields.items():
        if not name.startswith(("GGUF.", "general.")):
            writer.add_key_value(name, field.contents(), *field.types[:2])
    config = model.config
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        array = weight.detach().numpy()
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring units.
            halves = array.reshape(-1, 2, config.head_dim // 2, array.shape[1])
            array = halves.swapaxes(1, 2).reshape(array.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(program, *flags):
    exact = "--cache-type-k f32 --cache-type-v f32 --flash-attn off --ctx-size 256 --threads 1"
    with llama_server.serving(program, *flags, *exact.split()) as (url, _):
        yield url


def in_llama_cpp(url, prompts):
    """Give the likeliest tokens after each prompt, and their log-probabilities."""
    tops = []
    for prompt in prompts:
        body = {"prompt": prompt, "n_predict": 1, "n_probs": TOP, "temperature": 0}
        reply = llama_server.post(url, body | {"cache_prompt": False})
        tops.append(reply["completion_probabilities"][0]["top_logprobs"])
    return (np.array([[entry[key] for entry in top] for top in tops]) for key in ("id", "logprob"))


@torch.no_grad()
def distance(model, prompts, tokens, theirs):
    ours = np.array([model(torch.tensor([p])).logits[0, -1].log_softmax(-1) for p in prompts])
    return float(abs(np.take_along_axis(ours, tokens, 1) - theirs).max())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("template", type=Path, metavar="MODEL.gguf")
    parser.add_argument("--server", default="llama-server")
    arguments = parser.parse_args()
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    prompts, rows = AutoTokenizer.from_pretrained(MODEL)(PROMPTS).input_ids, []
    with TemporaryDirectory() as scratch:
        write_in_float32(arguments.template, model, weights := Path(scratch, "model.gguf"))
        vector = np.random.default_rng(0).normal(size=model.config.hidden_size)
        np.save(file := Path(scratch, "vector.npy"), vector)
        for layer, strength in STRENGTHS.items():
            stack = f"modifiers=steering_vector:v,v.file={file},v.layers={layer}"
            exported = Path(scratch, f"{layer}.gguf")
            export_control_vector(f"pretrained={MODEL},{stack},v.strength={strength}", exported)
            with serving(arguments.server, "-m", weights, "--control-vector", exported) as url:
                found = tuple(in_llama_cpp(url, prompts))
            row = {"layer": layer, "no edit": distance(model, prompts, *found)}
            for name, ours in [("below", layer - 1), ("same", layer), ("above", layer + 1)]:
                if ours < model.config.num_hidden_layers:
                    edit = load_modifier(
                        "steering_vector", file=file, layers=ours, strength=strength
                    )
                    with modify(model, edit):
                        row[name] = distance(model, prompts, *found)
            rows.append(row)
    show(
        f"Largest difference over llama.cpp's top {TOP} log-probabilities, by our layer",
        rows,
        ".2g",
    )
    for row in rows:
        others = [value for key, value in row.items() if key not in ("layer", "same")]
        if row["same"] > min(others) / 100:
            raise SystemExit(f"llama.cpp does not apply the vector after layer {row['layer']}.")


if __name__ == "__main__":
    main()
