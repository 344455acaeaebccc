"""Tokenizers of a few hundred ids, with each family's stages and special tokens."""

from tokenizers import Tokenizer, models, processors

from cases import OTHER_QUESTIONS, PAGE_QUESTIONS
from jsonfile import Json
from vocabulary import add_tokens, added_tokens_decoder, qwen_tokenizer, smol_tokenizer, split_by, split_pattern, train

CHATML_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
QWEN_VISION_TOKENS = ["<|vision_start|>", "<|vision_end|>", "<|vision_pad|>", "<|image_pad|>", "<|video_pad|>"]


def learn_merges(tokenizer: Tokenizer, first_tokens: list[str] | None = None) -> Tokenizer:
    questions = PAGE_QUESTIONS + OTHER_QUESTIONS
    texts = [part for question in questions for part in question.parts + question.answers if isinstance(part, str)]
    # These must be frequent enough to merge, or a wrong split pattern would give the same ids.
    train(tokenizer, texts + [" कुल 50.\n\n"] * 8, 330, first_tokens or [])
    return tokenizer


def smolvlm() -> Tokenizer:
    tokenizer = learn_merges(smol_tokenizer(models.BPE()), CHATML_TOKENS)
    cells = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    add_tokens(tokenizer, ["<global-img>", *cells, "<fake_token_around_image>", "<image>", "<end_of_utterance>"])
    return tokenizer


def qwen(letters: str = r"\p{L}") -> Tokenizer:
    tokenizer = learn_merges(qwen_tokenizer(split_pattern(letters), models.BPE()))
    add_tokens(tokenizer, CHATML_TOKENS + QWEN_VISION_TOKENS)
    add_tokens(tokenizer, ["<think>", "</think>"], special=False)
    return tokenizer


def internvl() -> Tokenizer:
    tokenizer = qwen()
    add_tokens(tokenizer, ["<img>", "</img>", "<IMG_CONTEXT>", "<video>"])
    return tokenizer


def llama() -> Tokenizer:
    tokenizer = learn_merges(split_by(split_pattern(digits=r"\p{N}{1,3}"), models.BPE(ignore_merges=True)))
    bos = "<|begin_of_text|>"
    add_tokens(tokenizer, [bos, "<|end_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"])
    # The template writes a BOS too, so a prompt must be encoded without this stage.
    add_bos = processors.TemplateProcessing(single=f"{bos} $A", special_tokens=[(bos, tokenizer.token_to_id(bos))])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(trim_offsets=False), add_bos])
    return tokenizer


def tokenizer_config(tokenizer: Tokenizer, **settings: object) -> Json:
    """Qwen's `tokenizer_config.json`, unless `settings` say otherwise."""
    return {
        "added_tokens_decoder": added_tokens_decoder(tokenizer),
        "bos_token": None,
        "clean_up_tokenization_spaces": False,
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "tokenizer_class": "Qwen2Tokenizer",
        "unk_token": None,
        **settings,
    }
