"""Builds byte-level BPE tokenizers with the stages that each family's `tokenizer.json` has."""

import json

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from jsonfile import Json


def split_pattern(letters: str = r"\p{L}", digits: str = r"\p{N}") -> str:
    """Qwen3's pattern. Qwen3.5 counts marks among the `letters`, and Llama takes several `digits` at once."""
    return "|".join(
        [
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
            rf"[^\r\n\p{{L}}\p{{N}}]?[{letters}]+",
            digits,
            rf" ?[^\s{letters}\p{{N}}]+[\r\n]*",
            r"\s*[\r\n]+",
            r"\s+(?!\S)",
            r"\s+",
        ]
    )


def byte_level(model: models.BPE, *stages: pre_tokenizers.PreTokenizer) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(list(stages))
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def split_by(pattern: str, model: models.BPE) -> Tokenizer:
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    return byte_level(model, split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False))


def qwen_tokenizer(pattern: str, model: models.BPE) -> Tokenizer:
    tokenizer = split_by(pattern, model)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.post_processor = processors.ByteLevel(add_prefix_space=False, trim_offsets=False, use_regex=False)
    return tokenizer


def smol_tokenizer(model: models.BPE) -> Tokenizer:
    digits = pre_tokenizers.Digits(individual_digits=True)
    return byte_level(model, digits, pre_tokenizers.ByteLevel(add_prefix_space=False))


def train(tokenizer: Tokenizer, texts: list[str], size: int, first_tokens: list[str]) -> None:
    """Learns merges up to `size` ids, of which the special `first_tokens` take the lowest."""
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, initial_alphabet=alphabet, special_tokens=first_tokens, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)


def add_tokens(tokenizer: Tokenizer, contents: list[str], *, special: bool = True) -> None:
    tokenizer.add_tokens([AddedToken(content, special=special, normalized=False) for content in contents])


def added_tokens_decoder(tokenizer: Tokenizer) -> Json:
    """The added tokens, as `tokenizer_config.json` repeats them."""
    return {str(token.pop("id")): token for token in json.loads(tokenizer.to_str())["added_tokens"]}
