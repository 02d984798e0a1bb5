import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness_ext import language_code, language_name, load_detector, scripts_of
from harness_ext.text.languages import language_tag, written_language
from harness_ext.text.prose import prose
from harness_ext.text.words import words


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("eins\n```py\ncut = 'short", "eins"),
        ("eins\n````md\n```\ninner\n```\n````\nzwei", "eins zwei"),
        ("eins\n```text\nzwei drei\n```\nvier", "eins zwei drei vier"),
        ("````Markdown\n# eins\n```sh\nls\n```\nzwei", "eins zwei"),
        ('```json\n// note\n{"key": "eins zwei", "kind": "enum"}\n```', "eins zwei"),
        ("```textile\ncode\n```", ""),
        ("eins~~~ zwei~~~", "eins zwei"),
        ("eins `code` zwei `cut sho", "eins zwei"),
        ("参考https://example.org/a?b=c。次", "参 考 次"),
        ("eins www.example.org zwei name@example.org", "eins zwei"),
        ('<p class="big note">eins</p><br/><pre>code here</pre>&uuml;', "eins ü"),
        ("a < b und c > d", "a b und c d"),
        (r"eins $\frac{a}{b}$ zwei $$x y$$ drei \(z\)", "eins zwei drei"),
        ("von $5 bis $10 = viel", "von 5 bis 10 viel"),
        ('eins {"long key": "zwei drei", "kind": "enum", "ok": true} vier', "eins zwei drei vier"),
        ('[{"title": "eins zwei"}, {"title": "drei vie', "eins zwei drei vie"),
        ('Er sagte "eins": zwei', "er sagte eins zwei"),
    ],
)
def test_what_is_prose(text, kept):
    assert words(prose(text)) == kept.split()


BLOCKS = [
    "Plain words here.",
    "## A **bold** heading",
    "1. First `inline code` item\n2. Second [label](https://example.org/path) item",
    "> Quoted ``a ` tick`` words",
    "```python\nprint('hello there')\n```",
    "~~~\ntilde fence\n~~~",
    "| Left | Right |\n|:---|---:|\n| one | two |",
]


@given(st.lists(st.sampled_from(BLOCKS), max_size=6, unique=True))
def test_prose_has_the_words_that_a_markdown_parser_calls_text(blocks):
    tokens = MarkdownIt().enable("table").parse(text := "\n\n".join(blocks))
    texts = [c.content for token in tokens for c in token.children or () if c.type == "text"]
    assert words(prose(text)) == words(" ".join(texts))


@given(
    st.lists(st.text("日本語é ", min_size=1), min_size=1), st.booleans(), st.sampled_from([0, 2])
)
def test_jsons_prose_is_its_strings(values, escaped, indent):
    text = json.dumps({"the key": values, "n": -1e-9}, ensure_ascii=escaped, indent=indent or None)
    assert words(prose(text)) == words(" ".join(values))


@pytest.mark.parametrize(
    ("given", "code", "tag", "written", "name", "scripts"),
    [
        ("zh_tw", "zh", "zh-TW", "zh-Hant", "Traditional Chinese", ("Hani",)),
        ("zh-Hant-HK", "zh", "zh-Hant-HK", "zh-Hant", "Traditional Chinese", ("Hani",)),
        ("Chinese (Simplified)", "zh", "zh-Hans", "zh-Hans", "Simplified Chinese", ("Hani",)),
        ("sr-latn", "sr", "sr-Latn", "sr-Latn", "Serbian (Latin script)", ("Latn",)),
        ("sr-RS", "sr", "sr-RS", "sr", "Serbian", ("Cyrl",)),
        ("pt-br", "pt", "pt-BR", "pt", "Portuguese", ("Latn",)),
        ("iw_IL", "he", "he-IL", "he", "Hebrew", ("Hebr",)),
        ("de_AT.UTF-8", "de", "de-AT", "de", "German", ("Latn",)),
        ("kor_Hang", "ko", "ko", "ko", "Korean", ("Hang",)),
    ],
)
def test_tags(given, code, tag, written, name, scripts):
    readers = language_code, language_tag, written_language, language_name, scripts_of
    assert [read(given) for read in readers] == [code, tag, written, name, scripts]


def test_each_of_the_detectors_languages_has_a_name_and_a_script():
    codes = set(load_detector()._codes.values())
    assert len(codes) == 176
    assert all(language_name(code) and scripts_of(code) for code in codes)
