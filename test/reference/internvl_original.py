"""Rewrites an InternVL checkpoint from transformers' layout into its authors' own, `InternVLChatModel`."""

import torch

import templates
from families import Family
from tiny_tokenizers import tokenizer_config
from weights import Tensors, renamed

NAMES = {
    r"^vision_tower": "vision_model",
    r"cls_token": "class_embedding",
    r"patch_embeddings\.projection": "patch_embedding",
    r"position_embeddings": "position_embedding",
    r"encoder\.layer\.": "encoder.layers.",
    r"attention\.qkv": "attn.qkv",
    r"attention\.projection_layer": "attn.proj",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"lambda_": "ls",
    r"multi_modal_projector\.layer_norm": "mlp1.0",
    r"multi_modal_projector\.linear_1": "mlp1.1",
    r"multi_modal_projector\.linear_2": "mlp1.3",
}
SHARED_TOWER_KEYS = (
    "hidden_act",
    "hidden_size",
    "intermediate_size",
    "layer_norm_eps",
    "norm_type",
    "num_attention_heads",
    "num_hidden_layers",
)


def original_weights(tensors: Tensors) -> Tensors:
    fused = dict(tensors)
    for name in tensors:
        if ".attention.q_proj." in name:
            parts = [fused.pop(name.replace("q_proj", part)) for part in ("q_proj", "k_proj", "v_proj")]
            fused[name.replace("q_proj", "qkv")] = torch.cat(parts)
    return renamed(fused, NAMES)


def original_family(family: Family) -> Family:
    """In this layout the config holds the tiling, and only the tokenizer knows the image tokens."""
    config, tiling = family.files["config.json"], family.files["preprocessor_config.json"]
    tower = config["vision_config"]
    original = {
        "architectures": ["InternVLChatModel"],
        "model_type": "internvl_chat",
        "downsample_ratio": config["downsample_ratio"],
        "dynamic_image_size": True,
        "force_image_size": tower["image_size"][0],
        "llm_config": config["text_config"],
        "max_dynamic_patch": tiling["max_patches"],
        "min_dynamic_patch": tiling["min_patches"],
        "ps_version": "v2",
        "select_layer": config["vision_feature_layer"],
        "template": "internvl2_5",
        "tie_word_embeddings": False,
        "use_thumbnail": True,
        "vision_config": {
            "model_type": "intern_vit_6b",
            **{key: tower[key] for key in SHARED_TOWER_KEYS},
            "image_size": tower["image_size"][0],
            "patch_size": tower["patch_size"][0],
            "qk_normalization": tower["use_qk_norm"],
            "qkv_bias": tower["attention_bias"],
        },
    }
    files = {
        "config.json": original,
        "chat_template.jinja": templates.INTERNVL_ORIGINAL,
        "generation_config.json": family.files["generation_config.json"],
        "tokenizer_config.json": tokenizer_config(family.tokenizer),
    }
    return Family(family.tokenizer, files)
