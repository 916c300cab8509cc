"""The ids that a checkpoint's own tokenizer gives, to check ours against."""

from keras_figlang.neural.pretrained.model_files import ModelFiles
from keras_figlang.neural.pretrained.vocabulary import is_control_token, tokenizer_json, unreadable

# As cleaning leaves texts: composed accents, single spaces and no control characters.
PROBES = (
    "Oh great, another Monday. I just LOVE waiting in traffic!!!",
    "don't you think it's what they'd've wanted? (I'm sure... we'll see)",
    "@user thanks #blessed #NotReally https://example.org/a_b?c=1",
    'It costs $1,234.56, or 20% more than in 2019 - "cheap" ;)',
    "¡Qué día más bonito, señor! ¿Mañana también lloverá en Cádiz?",
    "so funny 😂 🙃 ❤",
    "Привет, мир 你好 Straße naïve",
    "unbelievably antidisestablishmentarian sooooo",
    "a",
)


def reference_ids(files: ModelFiles) -> dict[str, list[int]]:
    """By text. None without a tokenizer.json, or with the bare one that our converters write."""
    if "pre_tokenizer" not in tokenizer_json(files):
        return {}
    import tokenizers  # Slow to import.

    try:
        reference = tokenizers.Tokenizer.from_file(str(files.find("tokenizer.json")))
    except Exception as error:  # The library raises no narrower one.
        raise unreadable(files.name, f"its tokenizer.json does not load ({error})") from error
    reference.no_padding()
    reference.no_truncation()
    # As in transformers, tokenizer_config.json has the last word on case and accents.
    if isinstance(normalizer := reference.normalizer, tokenizers.normalizers.BertNormalizer):
        settings = files.json("tokenizer_config.json")
        normalizer.lowercase = bool(settings.get("do_lower_case", normalizer.lowercase))
        normalizer.strip_accents = settings.get("strip_accents", normalizer.strip_accents)
    added = [
        token.content.strip()
        for token in reference.get_added_tokens_decoder().values()
        if token.content.strip() and not (token.special and is_control_token(token.content))
    ]
    texts = [*(f"{token} a{token}s {token}" for token in added), *PROBES]
    return {text: reference.encode(text, add_special_tokens=False).ids for text in texts}
