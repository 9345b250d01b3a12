import pdfplumber
import pytest

from surveytao.figures import fonts, theme

LABELS = ["東京都", "भारत", "Москва", "$x$ =CMD()"]


def test_a_figure_has_real_letters_for_every_installed_script(tmp_path):
    for label in LABELS:
        if not any(ord(label[0]) in fonts._letters(path) for path in fonts._installed()):
            pytest.skip(f"needs a font for {label}")
    with theme.figure(tmp_path / "scripts", 4, 2, LABELS[0], "") as page:
        page.add_axes((0.4, 0.1, 0.5, 0.5)).barh(LABELS, range(4))
    with pdfplumber.open(tmp_path / "scripts.pdf") as file:
        letters = file.pages[0].chars
    assert not any("LastResort" in letter["fontname"] for letter in letters)
    text = "".join(letter["text"] for letter in letters)
    assert all(label in text for label in LABELS)


def test_a_letter_that_no_font_has_is_reported_once(tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr(fonts, "_installed", list)
    monkeypatch.setattr(fonts.log, "warning", lambda *words: said.append(words[1]))
    for _ in range(2):
        with theme.figure(tmp_path / "boxes", 2, 0.1, "龘", ""):
            pass
    assert said == ["龘"]
