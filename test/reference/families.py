"""The small files of a tiny checkpoint in each family: published keys and file names, with awkward little sizes."""

from dataclasses import dataclass

from tokenizers import Tokenizer

import templates
import tiny_tokenizers
from jsonfile import Json
from tiny_tokenizers import tokenizer_config

WIDTH = 40
HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
TOWER = {"hidden_size": 32, "intermediate_size": 44}


@dataclass
class Family:
    tokenizer: Tokenizer
    files: dict[str, Json | str]
    shards: int = 1


def decoder(tokenizer: Tokenizer, model_type: str, eos: str, **changes: object) -> Json:
    return {
        "model_type": model_type,
        "attention_bias": False,
        "eos_token_id": tokenizer.token_to_id(eos),
        "head_dim": 16,
        "hidden_act": "silu",
        "hidden_size": WIDTH,
        "intermediate_size": 52,
        "max_position_embeddings": 2048,
        "num_attention_heads": 4,
        "num_hidden_layers": 2,
        "num_key_value_heads": 2,
        "rms_norm_eps": 1e-6,
        "vocab_size": tokenizer.get_vocab_size() + 7,
        **changes,
    }


def sampling(tokenizer: Tokenizer, *stops: str) -> Json:
    """A generation config, whose sampling settings a trainer must not inherit."""
    ids = [tokenizer.token_to_id(stop) for stop in stops]
    return {"do_sample": True, "eos_token_id": ids, "temperature": 0.7, "top_k": 20, "top_p": 0.8}


def smolvlm() -> Family:
    tokenizer = tiny_tokenizers.smolvlm()
    text = decoder(tokenizer, "llama", "<|im_end|>", hidden_size=48, num_attention_heads=6, rms_norm_eps=1e-5)
    tower = {"model_type": "idefics3", "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6}
    tower |= TOWER | {"image_size": 32, "patch_size": 4, "num_attention_heads": 2, "num_hidden_layers": 2}
    config = {
        "architectures": ["Idefics3ForConditionalGeneration"],
        "model_type": "idefics3",
        "image_token_id": tokenizer.token_to_id("<image>"),
        "scale_factor": 4,
        "text_config": text
        | {"pad_token_id": 2, "rope_scaling": None, "rope_theta": 500, "tie_word_embeddings": False},
        "tie_word_embeddings": False,
        "vision_config": tower,
    }
    processor = {"processor_class": "Idefics3Processor"}
    images = {"image_processor_type": "Idefics3ImageProcessor", "do_image_splitting": True, "resample": 1}
    images |= {"max_image_size": {"longest_edge": 32}, "size": {"longest_edge": 128}}
    tokens = {"bos_token": "<|im_start|>", "eos_token": "<end_of_utterance>", "pad_token": "<|im_end|>"}
    files = {
        "config.json": config,
        "chat_template.json": {"chat_template": templates.SMOLVLM},
        "generation_config.json": {"eos_token_id": tokenizer.token_to_id("<end_of_utterance>"), "pad_token_id": 2},
        "preprocessor_config.json": processor | images | HALVES,
        "processor_config.json": processor | {"image_seq_len": 4},
        "tokenizer_config.json": tokenizer_config(tokenizer, tokenizer_class="GPT2Tokenizer", **tokens),
    }
    return Family(tokenizer, files)


def qwen_with_tower(tokenizer: Tokenizer, architecture: str, text: Json, **tower: object) -> dict[str, Json]:
    """The files that Qwen3.5 and Qwen3-VL have in common."""
    model_type = text["model_type"].removesuffix("_text")
    tower |= TOWER | {"model_type": model_type, "hidden_act": "gelu_pytorch_tanh", "in_channels": 3, "num_heads": 2}
    tower |= {"num_position_embeddings": 49, "out_hidden_size": WIDTH}
    patches = {"patch_size": 4, "temporal_patch_size": 2}
    config = {
        "architectures": [architecture],
        "model_type": model_type,
        "image_token_id": tokenizer.token_to_id("<|image_pad|>"),
        "text_config": text | {"tie_word_embeddings": True},
        "tie_word_embeddings": True,
        "video_token_id": tokenizer.token_to_id("<|video_pad|>"),
        "vision_config": tower | patches | {"spatial_merge_size": 2},
        "vision_end_token_id": tokenizer.token_to_id("<|vision_end|>"),
        "vision_start_token_id": tokenizer.token_to_id("<|vision_start|>"),
    }
    sizing = {"size": {"longest_edge": 65536, "shortest_edge": 1024}, "merge_size": 2}
    sizing |= patches | HALVES | {"processor_class": "Qwen3VLProcessor"}
    return {
        "config.json": config,
        "preprocessor_config.json": sizing | {"image_processor_type": "Qwen2VLImageProcessorFast"},
        "video_preprocessor_config.json": sizing | {"video_processor_type": "Qwen3VLVideoProcessor"},
        "tokenizer_config.json": tokenizer_config(tokenizer),
    }


def qwen3_5() -> Family:
    tokenizer = tiny_tokenizers.qwen(letters=r"\p{L}\p{M}")
    rope = {"mrope_interleaved": True, "mrope_section": [2, 2, 2], "rope_type": "default", "rope_theta": 300}
    text = decoder(tokenizer, "qwen3_5_text", "<|endoftext|>", head_dim=24, num_hidden_layers=4) | {
        "attn_output_gate": True,
        "full_attention_interval": 4,
        "layer_types": ["linear_attention"] * 3 + ["full_attention"],
        "linear_conv_kernel_dim": 4,
        "linear_key_head_dim": 24,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "linear_value_head_dim": 16,
        "mtp_num_hidden_layers": 1,
        "rope_parameters": rope | {"partial_rotary_factor": 0.5},
    }
    files = qwen_with_tower(tokenizer, "Qwen3_5ForConditionalGeneration", text, depth=2, deepstack_visual_indexes=[])
    return Family(tokenizer, files | {"chat_template.jinja": templates.QWEN3_5}, shards=2)


def qwen3_vl() -> Family:
    tokenizer = tiny_tokenizers.qwen()
    rope = {"mrope_interleaved": True, "mrope_section": [4, 2, 2], "rope_type": "default"}
    # Three layers, since features added after the last one would reach no text.
    text = decoder(tokenizer, "qwen3_vl_text", "<|im_end|>", num_hidden_layers=3, rope_scaling=rope, rope_theta=200)
    files = qwen_with_tower(
        tokenizer, "Qwen3VLForConditionalGeneration", text, depth=3, deepstack_visual_indexes=[0, 1]
    )
    files["chat_template.json"] = {"chat_template": templates.QWEN3_VL}
    files["generation_config.json"] = sampling(tokenizer, "<|im_end|>", "<|endoftext|>")
    return Family(tokenizer, files, shards=2)


def qwen3_decoder(tokenizer: Tokenizer) -> Json:
    text = decoder(tokenizer, "qwen3", "<|im_end|>", head_dim=24, rope_scaling=None, rope_theta=1000)
    return {"architectures": ["Qwen3ForCausalLM"], **text, "sliding_window": None, "use_sliding_window": False}


def internvl() -> Family:
    tokenizer = tiny_tokenizers.internvl()
    tower = {"model_type": "internvl_vision", "attention_bias": True, "hidden_act": "gelu", "layer_norm_eps": 1e-6}
    tower |= {"norm_type": "layer_norm", "use_mean_pooling": True, "use_qk_norm": False}
    tower |= TOWER | {"image_size": [36, 36], "patch_size": [6, 6], "num_attention_heads": 2, "num_hidden_layers": 2}
    config = {
        "architectures": ["InternVLForConditionalGeneration"],
        "model_type": "internvl",
        "downsample_ratio": 0.5,
        "image_seq_length": 9,
        "image_token_id": tokenizer.token_to_id("<IMG_CONTEXT>"),
        "projector_hidden_act": "gelu",
        "text_config": qwen3_decoder(tokenizer),
        "vision_config": tower,
        "vision_feature_layer": -1,
        "vision_feature_select_strategy": "default",
    }
    processor = {"processor_class": "InternVLProcessor"}
    sizing = processor | IMAGENET | {"resample": 3, "size": {"height": 36, "width": 36}}
    tiling = {"crop_to_patches": False, "max_patches": 12, "min_patches": 1}  # The processor switches it on.
    tokens = {"start_image_token": "<img>", "end_image_token": "</img>"}
    tokens |= {"context_image_token": "<IMG_CONTEXT>", "video_token": "<video>"}
    files = {
        "config.json": config,
        "chat_template.jinja": templates.INTERNVL,
        "generation_config.json": {"eos_token_id": tokenizer.token_to_id("<|im_end|>")},
        "preprocessor_config.json": sizing | tiling | {"image_processor_type": "GotOcr2ImageProcessorFast"},
        "processor_config.json": processor | {"image_seq_length": 9},
        "tokenizer_config.json": tokenizer_config(tokenizer, extra_special_tokens=tokens),
        "video_preprocessor_config.json": sizing | {"video_processor_type": "InternVLVideoProcessor"},
    }
    return Family(tokenizer, files)


def qwen3() -> Family:
    tokenizer = tiny_tokenizers.qwen()
    files = {
        "config.json": qwen3_decoder(tokenizer) | {"tie_word_embeddings": True},
        "generation_config.json": sampling(tokenizer, "<|im_end|>", "<|endoftext|>"),
        "tokenizer_config.json": tokenizer_config(tokenizer, chat_template=templates.QWEN3),
    }
    return Family(tokenizer, files)


def llama() -> Family:
    tokenizer = tiny_tokenizers.llama()
    # Some frequencies are kept, one is blended and the rest are scaled.
    rope = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    rope |= {"original_max_position_embeddings": 64}
    text = decoder(tokenizer, "llama", "<|eot_id|>", rms_norm_eps=1e-5, rope_scaling=rope, rope_theta=1000.0)
    tokens = {"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>", "pad_token": None}
    files = {
        "config.json": {"architectures": ["LlamaForCausalLM"], **text, "mlp_bias": False, "tie_word_embeddings": True},
        "generation_config.json": sampling(tokenizer, "<|end_of_text|>", "<|eot_id|>"),
        "tokenizer_config.json": tokenizer_config(
            tokenizer, tokenizer_class="PreTrainedTokenizerFast", chat_template=templates.LLAMA, **tokens
        ),
    }
    return Family(tokenizer, files)


FAMILIES = {
    "smolvlm": smolvlm,
    "qwen3.5": qwen3_5,
    "qwen3-vl": qwen3_vl,
    "internvl": internvl,
    "qwen3": qwen3,
    "llama": llama,
}
