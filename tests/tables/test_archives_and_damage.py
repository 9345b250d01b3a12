import bz2
import gzip
import lzma
import tempfile
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

from surveytao import InputError
from surveytao.tables.formats import archives
from surveytao.tables.survey_files import ReadOptions, companion_files

FRAME = pd.DataFrame(np.random.default_rng(1).integers(1, 400, (61, 3)) / 2, columns=list("QRS"))
WRITERS = {
    "sav": pyreadstat.write_sav,
    "bytecode": lambda frame, path: pyreadstat.write_sav(frame, path, row_compress=True),
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "por": pyreadstat.write_por,
    "dta": pyreadstat.write_dta,
    "old dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "xpt": pyreadstat.write_xport,
    "rds": lambda frame, path: rdata.write_rds(path, frame),
    "plain rda": lambda frame, path: rdata.write_rda(path, {"d": frame}, compression=None),
    "parquet": pd.DataFrame.to_parquet,
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
    "gz": lambda frame, path: frame.to_csv(path, index=False, compression="gzip"),
    "zip": lambda frame, path: frame.to_csv(path, index=False, compression="zip"),
}


@pytest.fixture(params=WRITERS)
def download(request, tmp_path):
    WRITERS[request.param](FRAME, tmp_path / "download")
    return tmp_path / "download"


@pytest.fixture
def zipped(tmp_path):
    def zipped(entries):
        with zipfile.ZipFile(tmp_path / "study.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in entries.items():
                archive.writestr(name, content)
        return tmp_path / "study.zip"

    return zipped


def holds_the_frame(data):
    return np.array_equal(data.table.astype(float), FRAME)


def test_the_format_comes_from_the_bytes_under_any_packing(read, download, zipped):
    assert holds_the_frame(read(download))
    assert holds_the_frame(read(zipped({"wrong.por": download.read_bytes()})))
    for module in gzip, bz2, lzma:
        (packed := download.with_suffix(".csv")).write_bytes(module.compress(download.read_bytes()))
        assert holds_the_frame(read(packed, "q", "r", "s"))


def test_a_file_cut_anywhere_is_refused_or_whole(read, download):
    whole, refused = download.read_bytes(), 0
    for size in range(0, len(whole), len(whole) // 40 | 1):
        download.write_bytes(whole[:size])
        try:
            data = read(download, "q", "r", "s")
        except InputError as error:
            refused += str(error).startswith(str(download))
        else:
            # A transport file has no row count, so a cut between both rows and records is unseen.
            assert holds_the_frame(data) or (whole.startswith(b"HEADER") and size % 80 == 0)
    assert refused > 30


def test_damage_gives_no_traceback(read, download):
    whole, rng, outcomes = download.read_bytes(), np.random.default_rng(2), []
    for _ in range(30):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(0, min(len(whole), 900), 12)] = rng.integers(0, 256, 12)
        download.write_bytes(damaged.tobytes())
        try:
            outcomes.append(list(read(download, "q").table))
        except InputError:
            outcomes.append(None)
    assert None in outcomes
    assert all(outcome in (None, ["q"]) for outcome in outcomes)


def test_a_sas_data_set_cut_short_is_refused(read, shared, tmp_path):
    whole = (shared / "data/surveys/demo_i.sas7bdat").read_bytes()
    for size in 100, 2**16, 2**17, 2**20, len(whole) - 2**16, len(whole) - 1:
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(InputError, match="damaged or cut short"):
            read(tmp_path / "cut", "seqn")


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (b"", {}, "is empty"),
        (b"\n <!DOCTYPE HTML>\n<html><title>Sign in</title>", {}, "web page.*login"),
        (b"<!-- portal -->\n<html lang='en'>", {}, "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", {}, "Git LFS pointer"),
        (b"**COMPRESSED** **COMPRESSED**", {}, "CPORT"),
        (b"\x07\0\0\x01" * 50, {}, "no format that can be read"),
        (b"q\n", {}, "no respondents"),
        (b"0812\n0713\n", {}, "needs a setup or positions"),
        (b"q\n1\n", {"format": "spss"}, "not in the format spss"),
        (b"q\n1\n", {"member": "wave1"}, "no member 'wave1'"),
        ("q\n1\n".encode("utf-16"), {}, "not UTF-8.*encoding"),
    ],
)
def test_what_is_not_a_survey_says_what_it_is(read, tmp_path, content, settings, message):
    (tmp_path / "ess.dat").write_bytes(content)
    with pytest.raises(InputError, match=rf"ess\.dat: .*{message}"):
        read(tmp_path / "ess.dat", "q", **settings)


@pytest.mark.parametrize(("name", "noun"), [("a.SAV", "an SPSS"), ("a.dta", "a Stata")])
def test_a_file_that_is_not_what_its_name_says(read, cells, write, zipped, name, noun):
    for text in "Sorry, no access", "\x07\0\0,\n" * 50:
        for pack in lambda text: write(name, text), lambda text: zipped({name: text}):
            with pytest.raises(InputError, match=f"this is not {noun} file"):
                read(pack(text), "q")
    assert cells(read(write(name, "q\tr\n1\t2\n"), "q")) == {"q": ["1"]}
    assert cells(read(write(name, "12\n"), positions="q 2")) == {"q": [2]}


def test_of_several_editions_the_labelled_one_is_read(read, tmp_path, zipped):
    pyreadstat.write_dta(FRAME, tmp_path / "a")
    entries = {"csv/W1.csv": "q\n1\n", "w1.dta": (tmp_path / "a").read_bytes()}
    assert holds_the_frame(read(zipped(entries | {"Variable list.xlsx": "x"})))
    assert len(read(zipped(entries), format="csv").table) == 1
    for other in "w2.csv", "old/w1.dta":
        with pytest.raises(InputError, match="several files"):
            read(zipped(entries | {other: "x"}))


def test_paperwork_in_a_zip_is_passed_over(read, cells, zipped):
    clutter = ["__MACOSX/._w1.csv", "Codebook.xlsx", "notes.txt", "a.pdf", "w1.sps", ".hidden.csv"]
    data = read(zipped({"data/w1.csv": "q\n1\n"} | dict.fromkeys(clutter, "q\n9\n")))
    assert cells(data) == {"q": ["1"]}
    assert data.table.attrs["source"].endswith("study.zip (data/w1.csv)")


def test_member_chooses_an_entry(read, cells, zipped):
    path = zipped({"S/DS1/w1.csv": "q\n1\n", "S/DS2/w2.csv": "q\n2\n", "S/DS2/w2.pdf": ""})
    for member in "S/DS2/w2.csv", "/ds2/W2.CSV", "w2", "DS2\\w2.csv":
        assert cells(read(path, member=member)) == {"q": ["2"]}
    with pytest.raises(InputError, match=r"Set member to one of S/DS1/w1\.csv, S/DS2/w2\.csv\.$"):
        read(path)
    with pytest.raises(InputError, match=r"no file named 'w3\.csv'"):
        read(path, member="w3.csv")
    with pytest.raises(InputError, match=r"study\.zip \(S/DS1/w1\.csv\): there is no column 'r'"):
        read(path, "r", member="w1")


def test_the_setup_may_be_in_the_zip(read, cells, zipped, tmp_path, write):
    path = zipped({"DS1/Data.txt": "12\n", "DS1/Setup.sps": "DATA LIST / q 2.", "manifest.txt": ""})
    inside, outside = tmp_path / "Setup.sps", write("mine.sps", "DATA LIST / q 1.")
    assert cells(read(path, setup=inside)) == {"q": [2]}
    assert cells(read(path, setup=outside)) == {"q": [1]}
    assert companion_files(path, ReadOptions(setup=inside)) == []
    assert companion_files(path, ReadOptions(setup=outside)) == [outside]
    with pytest.raises(InputError, match=r"other\.sps: there is no such file"):
        read(path, setup=tmp_path / "other.sps")


def test_unpacking_is_limited_and_leaves_nothing(read, cells, zipped, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    path = zipped({"../../up.csv": "q\n" + "1\n" * 100})
    assert cells(read(path)) == {"q": ["1"] * 100}
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 100)
    (packed := tmp_path / "a.gz").write_bytes(gzip.compress(b"q\n" * 100))
    for each in path, packed:
        with pytest.raises(InputError, match="more than the limit"):
            read(each)
    assert sorted(tmp_path.rglob("*")) == [packed, scratch, path]
