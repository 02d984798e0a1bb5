import json

import pytest
import regex
import torch
from support.harness import ext, generations

from harness_ext import UserError, load_modifier, modify
from harness_ext.backends.hf.constraints import Grammars, token_bytes
from harness_ext.testing import check_modifier, tiny_model, tiny_tokenizer

TOKENIZER = tiny_tokenizer()


def allows(text, language, /, **options):
    """Whether the guard lets the text through when it comes one byte at a time."""
    (edit,) = load_modifier("script_guard", **options).checked_edits(None, language)
    matcher = Grammars(TOKENIZER, [0]).regex(edit.pattern)
    vocabulary = token_bytes(TOKENIZER, len(TOKENIZER))
    tokens = [vocabulary.index(bytes([byte])) for byte in text.encode()]
    return matcher.consume_tokens(tokens) and matcher.is_accepting()


@pytest.mark.parametrize(
    ("text", "language", "options", "expected"),
    [
        ("人々はコーヒーを3.5杯（約５００％）飲む。😀\n- ×", "ja", {}, True),
        ("これはcoffee", "ja", {}, False),
        ("これは한", "ja", {}, False),
        ("你好。、", "zh", {}, True),
        ("你好の", "zh", {}, False),  # の and 。 start with the same byte,
        ("你好é", "zh", {}, False),  # as do é and ×.
        ("你好ａ", "zh", {}, False),
        ("हिन्दी में १२। क्\u200dष", "hi", {}, True),
        ("안녕 中", "ko", {}, False),
        ("안녕 中", None, {"scripts": "Hangul+Han"}, True),
        ("¿Qué tal, nin\u0303o?", "es", {}, True),
        ("Dobar dan, čoveče", "sr-Latn", {}, True),
        ("Добар дан", None, {"language": "sr-Latn"}, False),
        ("這個軟體，皇后的台灣。", "zh-TW", {}, True),
        ("这个软件", "zh-TW", {}, False),
        ("這個軟體", "zh-CN", {}, False),
        ("這個软件", "zh", {}, True),
        ("Hola мир", "es", {}, False),
        ("Вот `print(x)` и ```py\nif a: `b`\n``` всё", "ru", {}, True),
        ("Вот ```py\nprint(", "ru", {}, True),
        ("Вот `x` and", "ru", {}, False),
        ("Вот ```x``` and", "ru", {}, False),
        ("Вот `print`", "ru", {"code": False}, False),
        ("Это New York", "ru", {}, False),
        ("Это New York, а там NASA и GPT-4.", "ru", {"latin_names": True}, True),
        ("Это New york", "ru", {"latin_names": True}, False),
        ("This Is Not A Name", "ru", {"latin_names": True}, False),
    ],
)
def test_what_the_guard_allows(text, language, options, expected):
    assert allows(text, language, **options) == expected


@pytest.mark.parametrize("family", ["llama", "mistral"])
def test_a_byte_level_model_writes_only_each_requests_script(family):
    lm = ext(tiny_model(family), load_modifier("script_guard", code=False))
    prompts = [f"Question {n}" for n in range(12)]
    assert regex.search(
        "[a-z]", "".join(ext(tiny_model(family)).generate_until(generations(prompts)))
    )
    for language, script in [("ru", "Cyrillic"), ("zh", "Han")]:
        asked = generations(prompts, {"target_language": language}, max_gen_toks=60)
        replies = [reply.removesuffix("\ufffd") for reply in lm.generate_until(asked)]
        letters = regex.findall(r"[\p{L}\ufffd]", "".join(replies))
        assert letters
        assert all(regex.match(rf"(?!\ufffd)[\p{{{script}}}\p{{Common}}]", c) for c in letters)


def test_the_guard_stacks_with_a_json_schema():
    modifiers = load_modifier("answer_format"), load_modifier("script_guard", language="ru")
    asked = generations(["a", "b", "c"], {"answer_schema": {"enum": ["no", "да", "yes"]}})
    assert set(map(json.loads, ext(tiny_model(), *modifiers).generate_until(asked))) == {"да"}


@pytest.mark.parametrize("byte_fallback", [False, True])
@pytest.mark.parametrize(
    ("language", "lowered", "spared"),
    [
        ("ru", ["a", " the", "Мир ok", "日本", b"\xe6"], ["Мир", "7", " ", "。", b"\xd0", b"\x9c"]),
        ("ja", ["a", "Мир", b"\xd0"], ["日本", "の", "。", "😀", b"\xe6", b"\xf0", "\n", "%"]),
        ("es", ["Мир", "日本", "の", b"\xd0"], [" the", b"\xc3", "?"]),
    ],
)
def test_the_soft_form_lowers_other_scripts_tokens(language, lowered, spared, byte_fallback):
    tokenizer, model = tiny_tokenizer(byte_fallback), tiny_model(vocab_size=420)
    tokenizer.add_tokens(["Мир", "Мир ok", "日本", "の", "。", "😀"])
    vocabulary, ids = token_bytes(tokenizer, 420), torch.tensor([[5, 6]])
    guard = load_modifier("script_guard", penalty=3, language=language)
    plain = model(ids).logits[0, -1]
    with modify(model, guard, tokenizer=tokenizer):
        change = (model(ids).logits[0, -1] - plain).tolist()
    for pieces, expected in [(lowered, -3), ([*spared, b""], 0)]:
        for piece in pieces:
            token = vocabulary.index(piece if isinstance(piece, bytes) else piece.encode())
            assert change[token] == pytest.approx(expected, abs=1e-5), piece
    assert change[tokenizer.eos_token_id] == 0


def test_a_larger_penalty_leaves_fewer_latin_letters():
    asked = generations([f"Question {n}" for n in range(8)], {"target_language": "ru"})
    counts = []
    for penalty in (0.01, 2, 50):
        lm = ext(tiny_model(), load_modifier("script_guard", penalty=penalty))
        counts.append(len(regex.findall("[a-zA-Z]", "".join(lm.generate_until(asked)))))
    assert counts[0] > counts[1] > counts[2] == 0
    check_modifier(load_modifier("script_guard", penalty=2))


def test_the_soft_form_refuses_what_it_cannot_do():
    for option in ("code", "latin_names"):
        with pytest.raises(UserError, match="cannot spare"):
            load_modifier("script_guard", penalty=2, **{option: True})
    with pytest.raises(UserError, match="Name Unicode scripts"):
        check_modifier(load_modifier("script_guard", penalty=2, scripts="Elvish"))


def test_unknown_scripts_and_languages_are_refused():
    with pytest.raises(UserError, match="cannot be enforced"):
        check_modifier(load_modifier("script_guard", scripts="Elvish"))
    with pytest.raises(UserError, match="not a language"):
        check_modifier(load_modifier("script_guard", language="xx"))
