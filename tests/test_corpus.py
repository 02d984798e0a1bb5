import pytest

from harness_ext import Artefact, UserError, load_corpus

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


def test_labels_need_not_be_languages(tmp_path, caplog):
    for name in ("JPN", "USA"):
        (tmp_path / f"{name}.txt").write_text(f"In {name}.")
    for column in ("label", "lang"):
        (tmp_path / f"{column}.csv").write_text(f"{column},text\nJPN,In JPN.\nUSA,In USA.")
    expected = {"JPN": ["In JPN."], "USA": ["In USA."]}
    assert load_corpus(tmp_path / "label.csv", ["JPN", "USA"]).texts == expected
    for path in (tmp_path, tmp_path / "lang.csv", tmp_path / "label.csv"):
        assert load_corpus(path, kind="labels").texts == expected
    assert not caplog.text
    assert "ja" in load_corpus(tmp_path / "lang.csv").texts
    assert "JPN is read as the language ja" in caplog.text
    with pytest.raises(UserError, match="default corpus has no labels"):
        load_corpus(kind="labels")


def test_pairs_as_a_spreadsheet_saves_them(tmp_path):
    text = "My pairs\n\nNegative; Positive ;Prompt\nNo.;Yes.;Is it?\n;;\nBad;Good;How?\n"
    (tmp_path / "p.csv").write_text(text, "utf-8-sig")
    for kind in ("pairs", "languages"):
        corpus = load_corpus(tmp_path / "p.csv", kind=kind)
        assert corpus.texts == {"positive": ["Yes.", "Good"], "negative": ["No.", "Bad"]}
        assert corpus.prompts == ["Is it?", "How?"]
    (tmp_path / "p.csv").write_text(text.replace("How?", "Why?"))
    assert load_corpus(tmp_path / "p.csv").describe()["digest"] != corpus.describe()["digest"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lang,text\nen,a\nja,b", "columns positive, negative"),
        ("positive,negative\na,b\nc,", "line 3: `negative` is empty"),
        ("prompt,positive,negative\np,a,b\n,c,d", "line 3: `prompt` is empty"),
        ("positive,negative\na,a", "one text twice"),
    ],
)
def test_broken_pairs_are_refused(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        load_corpus(tmp_path / "p.csv", kind="pairs")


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


@pytest.mark.parametrize(
    ("asked", "found"),
    [("IND", "IND"), ("id", None), ("zh-Hans", "zh-CN"), ("zh-HK", "zh-TW"), ("zh", None)],
)
def test_a_language_finds_only_the_one_label_that_is_its_own(neurons_path, asked, found):
    artefact = Artefact.load(neurons_path, "ap_neuron")
    record = artefact.record.model_copy(update={"languages": ("IND", "zh-CN", "zh-TW")})
    artefact = Artefact(artefact.path, record, artefact.arrays)
    if found:
        assert artefact.check_language(asked) == found
    else:
        with pytest.raises(UserError, match=f"but not {asked}"):
            artefact.check_language(asked)
