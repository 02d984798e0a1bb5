"""A tiny random model of any causal family, shrunk from its config's defaults."""

import dataclasses
import inspect

import torch
from transformers import CONFIG_MAPPING, AutoModelForImageTextToText
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from harness_ext.backends.hf.loading import auto_class
from harness_ext.testing.models import VOCABULARY

# With those that load only together with a vision tower.
FAMILIES = sorted(
    {*MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, "mistral3", "llava", "qwen2_5_vl", "qwen3_vl"}
)
MOST_USED = """
llama llama4_text mistral mistral3 mixtral qwen2 qwen3 qwen3_moe qwen3_next qwen3_5 qwen3_5_moe_text
gemma2 gemma3 gemma4_text phi3 gpt_oss deepseek_v3 glm4_moe granite granitemoehybrid cohere2 olmo3
lfm2 gpt2 gpt_neox
""".split()  # noqa: SIM905

_SIZES = {
    32: "hidden_size d_model n_embd embed_dim emb_dim dim embedding_size word_embed_proj_dim "
    "out_hidden_size embedding_dim attention_hidden_size lru_width d_embed output_dim",
    48: "intermediate_size ffn_dim decoder_ffn_dim encoder_ffn_dim n_inner d_inner ffn_hidden_size "
    "dff dim_ff intermediate_size_mlp dense_intermediate_size shared_intermediate_size "
    "shared_experts_intermediate_size "
    "shared_expert_intermediate_size moe_shared_expert_intermediate_size",
    16: "moe_intermediate_size expert_ffn_hidden_size kv_lora_rank q_lora_rank o_lora_rank "
    "mamba_chunk_size chunk_size",
    8: "head_dim global_head_dim d_head dim_head kv_channels qk_rope_head_dim qk_nope_head_dim "
    "v_head_dim linear_key_head_dim linear_value_head_dim hidden_size_per_layer_input rotary_dim "
    "mamba_d_state state_size ssm_state_size laurel_rank index_head_dim sliding_window window_size "
    "attention_chunk_size attention_window_size sliding_window_size swa_head_dim",
    4: "num_hidden_layers n_layer n_layers num_layers decoder_layers encoder_layers depth "
    "num_attention_heads n_head n_heads num_heads decoder_attention_heads encoder_attention_heads "
    "attention_heads num_experts num_local_experts n_routed_experts moe_num_experts "
    "linear_num_value_heads time_step_rank mamba_dt_rank index_n_heads zero_expert_num",
    2: "num_key_value_heads num_experts_per_tok moe_topk moe_k top_k_experts linear_num_key_heads",
    1: "n_group topk_group n_groups mamba_n_groups first_k_dense_replace",
    512: "max_position_embeddings n_positions n_ctx max_seq_len",
    VOCABULARY: "vocab_size vocab_size_per_layer_input",
}
_SIZE_OF = {name: size for size, names in _SIZES.items() for name in names.split()}
_SET_EVEN_IF_NONE = {
    "head_dim",
    "num_key_value_heads",
    "num_experts",
    "n_routed_experts",
    "num_experts_per_tok",
}
_COMMON = {
    "eos_token_id": 0,
    "pad_token_id": 1,
    "bos_token_id": 0,
    "initializer_range": 0.3,
    "init_std": 0.3,
    "is_decoder": True,
    "forced_eos_token_id": None,
    "tie_word_embeddings": False,
}
_MAMBA2 = {"mamba_n_heads": 8, "mamba_d_head": 8}
_HYBRID = {"layer_types": ["linear_attention", "full_attention"] * 2}
_GEMMA4 = {
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "num_kv_shared_layers": 2,
    "num_global_key_value_heads": 1,
    "attention_k_eq_v": True,
    "global_head_dim": 16,
}
OVERRIDES = {
    "gemma4_text": _GEMMA4,
    "granitemoehybrid": _MAMBA2
    | {"layer_types": ["mamba", "attention"] * 2, "position_embedding_type": "rope"},
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "phi3": {
        "original_max_position_embeddings": 32,
        "rope_parameters": {
            "rope_type": "longrope",
            "rope_theta": 1e4,
            "short_factor": [1.0] * 4,
            "long_factor": [4.0] * 4,
        },
    },
    "bamba": _MAMBA2 | {"attn_layer_indices": [1, 3]},
    "falcon_h1": _MAMBA2 | {"mamba_d_ssm": 64},
    "mamba2": {"num_heads": 8},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "zamba2": {"layers_block_type": ["mamba", "hybrid"] * 2},
    "bailing_hybrid": _HYBRID,
    "kimi_linear": _HYBRID,
    "dots1": {"n_shared_experts": 1},
    "dbrx": {
        "attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8},
        "ffn_config": {"hidden_size": 32, "ffn_hidden_size": 32, "moe_num_experts": 4},
    },
    "gemma3n_text": {"layer_types": _GEMMA4["layer_types"], "num_kv_shared_layers": 2},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "kolibri1_1": {"head_dim": 32, "index_num_heads": 1},
    "qwen2_5_vl_text": {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 1, 1]}},
    "reformer": {"axial_pos_embds": False, "attn_layers": ["local"] * 2},
    "xlstm": {"hidden_size": 128, "embedding_dim": 128, "num_blocks": 4},
    "xmod": {"default_language": "en_XX"},
    "blt": {"encoder_hash_byte_group_vocab": 100},
    "cohere_compass_text": {
        "rope_parameters": {
            "full_attention": {
                "rope_type": "default",
                "rope_theta": 1e4,
                "mrope_section": [1, 1, 2],
            }
        }
    },
    "dory": {"n_input_layers": 1, "n_output_layers": 1},
    "inkling2_text": {"unpadded_vocab_size": VOCABULARY},
    "inkling2_loop_text": {"unpadded_vocab_size": VOCABULARY},
    "qwen4_exp_text": {
        "indexer_n_heads": 32,  # With few, scores tie at 0 and any of them may be chosen.
        "indexer_kv_heads": 1,
        "indexer_head_dim": 8,
        "indexer_budget": 16,
        "indexer_compress_ratio": 2,
    },
    "dots3_note_text": {"layer_types": ["full_attention"] * 4, "per_layer_config": {}},
    "phi4_multimodal": {"eos_token_id": [0]},
    "zaya": {"num_experts_per_tok": 1},
}


def tiny_config(config_class):
    defaults = _defaults(config_class)
    settings = {
        name: _SIZE_OF[name]
        for name, value in defaults.items()
        if name in _SIZE_OF
        and (type(value) is int or (value is None and name in _SET_EVEN_IF_NONE))
    }
    settings |= {name: value for name, value in _COMMON.items() if name in defaults}
    if "kv_lora_rank" in defaults:  # Latent attention has a key for every head.
        settings["num_key_value_heads"] = 4
    for name, part in config_class.sub_configs.items():
        if (default := getattr(config_class(), name, None)) is not None:
            part = tiny_config(type(default))
            settings[name] = part.to_dict()
    return config_class(**settings | OVERRIDES.get(config_class.model_type, {}))


def _defaults(config_class):
    parameters = inspect.signature(config_class.__init__).parameters
    fields = {f.name: f.default for f in dataclasses.fields(config_class)}
    return fields | {name: parameter.default for name, parameter in parameters.items()}


def tiny_family(family):
    config = tiny_config(CONFIG_MAPPING[family])
    # Their causal classes save only the text's config, which nothing can load.
    whole = family in ("emu3", "mllama")
    build = (AutoModelForImageTextToText if whole else auto_class(config)).from_config
    with torch.device("meta"):
        size = build(config).num_parameters()
    if size > 30_000_000:
        raise ValueError(f"It still has {size} weights.")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return build(config).eval()
