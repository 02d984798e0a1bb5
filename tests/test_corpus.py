import pytest

from harness_ext import UserError, load_corpus

JAPANESE = "今日は天気がとても良いので、友達と公園を散歩しました。"
HINDI = "आज मौसम बहुत अच्छा था, इसलिए हम दोस्तों के साथ पार्क में घूमने गए।"


def flores(sentence):
    return [f"flores {n} {sentence}" for n in range(997)]


def test_folder_and_table_give_the_same_texts(tmp_path):
    (tmp_path / "EN.txt").write_text("One.\n\nTwo.\n", "utf-8-sig")
    (tmp_path / "jpn_Jpan.dev").write_text("一。\r\n", "utf-8")
    (tmp_path / "README.txt").write_text("Not a language.")
    (tmp_path / "t.csv").write_text("Lang;Text\nja;一。\nEnglish;One.\neng;Two.", "utf-8")
    expected = {"en": ["One.", "Two."], "ja": ["一。"]}
    assert load_corpus(tmp_path).texts == load_corpus(tmp_path / "t.csv").texts == expected
    with pytest.raises(UserError, match="no text in ko"):
        load_corpus(tmp_path, ["en", "ko"])
    with pytest.raises(UserError, match="fewer than two"):
        load_corpus(tmp_path, ["en"])


def test_default_corpus_is_half_paws_x_and_half_flores(hub):
    hub("mteb/flores/dev.parquet", {"jpn_Jpan": flores(JAPANESE), "hin_Deva": flores(HINDI)})
    paws = {"sentence1": ["NS"] * 300 + [f"paws {n % 260} {JAPANESE}" for n in range(900)]}
    hub("google-research-datasets/paws-x/ja/test-00000-of-00001.parquet", paws)
    texts = load_corpus(languages=["ja", "hi"]).texts
    assert sum(text.startswith("paws") for text in set(texts["ja"])) == 250
    assert sum(text.startswith("flores") for text in set(texts["ja"])) == 250
    assert len(set(texts["hi"])) == len(texts["ja"]) == 500
    assert load_corpus(languages=["hi", "ja"]).texts == texts


@pytest.mark.parametrize("text", [JAPANESE, HINDI.encode().decode("latin-1"), "?? ???? ???"])
def test_a_corrupt_column_of_the_default_corpus_is_refused(hub, text):
    hub("mteb/flores/dev.parquet", {"rus_Cyrl": flores(text), "hin_Deva": flores(text)})
    with pytest.raises(UserError, match=r"0 of 500 texts from mteb/flores read as Hindi.*--corpus"):
        load_corpus(languages=["hi", "ru"])


def test_a_failed_download_is_an_error(hub):
    with pytest.raises(UserError, match=r"Cannot download hf://datasets/mteb/flores.*--corpus"):
        load_corpus()
