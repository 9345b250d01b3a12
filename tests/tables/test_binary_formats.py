"""SPSS, Stata, SAS, R and Parquet files written here by other libraries."""

import struct

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
import rdata

from surveytao import InputError
from surveytao.tables.formats import reader
from surveytao.tables.survey_files import ReadOptions, read_dictionary
from tests.formats import serialise

SPSS_STYLES = [{}, {"row_compress": True}, {"compress": True}]


def replace(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize("style", SPSS_STYLES)
@pytest.mark.parametrize("block", [64, 1000, 2**21])
def test_spss_values_survive_any_compression(read, tmp_path, monkeypatch, style, block):
    monkeypatch.setattr(reader, "BLOCK_BYTES", block)
    rng = np.random.default_rng(block)
    # Numbers whose bytes look like the compression's own commands.
    mimics = rng.choice(np.array([0, 1, 252, 253, 253, 255], np.uint8), (300, 9, 8))
    mimics[..., 7] = 64
    codes = rng.choice([1, 2, -99, 151, 152, np.nan], (300, 9))
    frame = pd.DataFrame(np.where(rng.random((300, 9)) < 0.6, mimics.view(float)[..., 0], codes))
    frame = frame.add_prefix("v")
    frame.insert(3, "text", rng.choice(["", "Perú", "x" * 300 + "é" * 200 + "z"], 300))
    pyreadstat.write_sav(frame, tmp_path / "a.sav", **style)
    for names in list(frame), ["v8", "v2"]:
        found = read(tmp_path / "a.sav", *names).table.reset_index(drop=True)
        pd.testing.assert_frame_equal(found, frame[names], check_exact=True)


@pytest.mark.parametrize("style", SPSS_STYLES)
def test_spss_files_need_no_row_count_or_valid_date(read, cells, tmp_path, style):
    pyreadstat.write_sav(pd.DataFrame({"q": [1, 2.5, 3]}), path := tmp_path / "a.sav", **style)
    whole = path.read_bytes()
    path.write_bytes(whole[:80] + struct.pack("<i", -1) + whole[84:92] + b"?" * 17 + whole[109:])
    assert cells(read(path)) == {"q": [1, 2.5, 3]}


def test_big_endian_spss(read, cells, tmp_path):
    header = struct.pack(">4s60s5id84s", b"$FL2", b"", 2, 1, 1, 0, 3, 100, b"")
    variable = struct.pack(">6i8sd", 2, 0, 0, 1, 0x50800, 0x50800, b"Q       ", 9)
    data = struct.pack(">ii8Bd", 999, 0, 109, 253, 255, 252, 0, 0, 0, 0, 2.5)
    (path := tmp_path / "a.sav").write_bytes(header + variable + data)
    assert cells(read(path)) == {"q": [9, 2.5, None]}
    assert read(path).variables["q"].missing == ["9"]


def variable(name, width=0):
    first = struct.pack("<6i8s", 2, width, 0, 0, 0, 0, name)
    return first + struct.pack("<6i8s", 2, -1, 0, 0, 0, 0, b"") * max((width - 1) // 8, 0)


def extension(kind, body):
    return struct.pack("<4i", 7, kind, 1, len(body)) + body


TWO = variable(b"Q       ") + variable(b"R       ")
ONE_AND_TWO = bytes([101, 102, 0, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(
    ("dictionary", "data", "bias"),
    [
        (TWO, bytes([51, 52, 252, 0, 0, 0, 0, 0]) + b"trailing", 50),
        (TWO, ONE_AND_TWO[:2], 100),
        (TWO, bytes([101, 253, 252, 253, 253, 1, 1, 1]) + struct.pack("<d", 2), 100),
        (TWO + struct.pack("<ii80x", 6, 1) + extension(99, b"odd"), ONE_AND_TWO, 100),
        (TWO + extension(3, b"cut") + extension(21, b"\x63\0\0\0x"), ONE_AND_TWO, 100),
        (variable(b"A") + variable(b"B") + extension(13, b"A=q\tB=r"), ONE_AND_TWO, 100),
        (variable(b"V       ") * 2 + extension(13, b"V=q\tV=r"), ONE_AND_TWO, 100),
        (
            variable(b"T       ", 255) + TWO + extension(14, b"T=255\0\t"),
            bytes([254] * 32) + ONE_AND_TWO,
            100,
        ),
    ],
    ids=["bias", "short", "stale", "unknown", "garbled", "NUL", "repeated", "one segment"],
)
def test_spss_as_other_programs_write_it(read, cells, tmp_path, dictionary, data, bias):
    header = struct.pack("<4s60x5id84x", b"$FL2", 3, -1, 1, 0, 1, bias)
    (path := tmp_path / "a.sav").write_bytes(header + dictionary + struct.pack("<i4x", 999) + data)
    assert cells(read(path, "q", "r")) == {"q": [1], "r": [2]}


def test_an_old_stata_file_may_end_in_a_line_break(read, cells, tmp_path):
    pd.DataFrame({"q": [1.0]}).to_stata(path := tmp_path / "a.dta", write_index=False)
    path.write_bytes(path.read_bytes() + b"\r\n")
    assert cells(read(path)) == {"q": [1]}


@pytest.mark.parametrize("seed", range(24))
def test_random_files_agree_with_readstat(read, tmp_path, seed):
    rng, columns, labels, missing = np.random.default_rng(seed), {}, {}, {}
    is_spss, rows = seed % 2, rng.integers(1, 40)
    for k in range(rng.integers(2, 14)):
        name = "a_long_name_" * rng.integers(2) + f"v{k}"
        if rng.random() < 0.4:
            widths = [1, 8, 9, 252, 255, 256, 504, 505, 757] if is_spss else [1, 8, 9, 80]
            values = ["".join(rng.choice(list("abc"), rng.choice(widths))) for _ in range(3)]
        else:
            values = [*rng.integers(-120, 300, 3).tolist(), rng.normal(), np.nan]
            labels[name] = {code: "x" * rng.integers(1, 70) for code in values[:3]}
            missing[name] = values[: rng.integers(1, 4)]
        columns[name] = rng.choice(values, rows)
    frame, path = pd.DataFrame(columns), tmp_path / "a"
    if is_spss:
        style = SPSS_STYLES[seed % 3] | {"missing_ranges": missing, "note": "A document"}
        pyreadstat.write_sav(frame, path, variable_value_labels=labels, **style)
    else:
        pyreadstat.write_dta(frame, path, variable_value_labels=labels, version=8 + seed // 2 % 8)
    expected, meta = (pyreadstat.read_dta, pyreadstat.read_sav)[is_spss](path, user_missing=True)
    data = read(path)
    pd.testing.assert_frame_equal(data.table.reset_index(drop=True), expected, check_exact=True)
    for name, found in data.variables.items():
        stated = meta.variable_value_labels.get(name, {})
        assert found.value_labels == {f"{code:g}": label for code, label in stated.items()}
        assert set(found.missing) == {f"{m['lo']:g}" for m in meta.missing_ranges.get(name, [])}


def test_spss_missing_codes_in_the_dictionary_and_in_the_data(read, tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"q": [1.0, 95.0], "place": ["Somewhere far", "none"]}),
        path := tmp_path / "a.sav",
        variable_value_labels={"q": {1: "是", 98: "DK"}, "place": {"Somewhere far": "Far"}},
        missing_ranges={"q": [{"lo": 90, "hi": 99}, -1], "place": ["none"]},
    )
    q, place = read_dictionary(path, ReadOptions())
    assert (q.missing, q.value_labels) == (["-1", "98"], {"1": "是", "98": "DK"})
    assert (place.missing, place.value_labels) == (["none"], {"somewhere far": "Far"})
    assert read(path).variables["q"].missing == ["-1", "98", "95"]


@pytest.mark.parametrize(
    "write", [pyreadstat.write_sav, pyreadstat.write_dta, pyreadstat.write_xport]
)
def test_a_bad_byte_stops_only_its_own_variable(read, cells, tmp_path, write):
    frame = pd.DataFrame({"q": [1.0], "town": ["BogotX DC"], "r": [2.0]})
    write(frame, path := tmp_path / "a.bin", column_labels=["fine", "fine", "cafX noir"])
    replace(path, b"BogotX", b"Bogot\xe1")
    replace(path, b"cafX", b"caf\xe9")
    assert cells(read(path, "q", also=lambda every: [v.name for v in every])) == {"q": [1]}
    for name in "town", "r":
        with pytest.raises(InputError, match=rf"a\.bin, variable {name}: .* survey's encoding"):
            read(path, name)
    assert read_dictionary(path, ReadOptions())[2].label == "caf\ufffd noir"
    data = read(path, encoding="latin1")
    assert (data.table["town"][1], data.variables["r"].label) == ("Bogotá DC", "café noir")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("release", [114, 117, 118, 119, 120, 121])
def test_stata_as_pandas_writes_it(read, cells, tmp_path, release, order):
    weight = np.float32(1 / 3)
    frame = pd.DataFrame(
        {
            "i8": np.int8([-127, 100]),
            "i32": np.int32([-5, 2_000_000]),
            "f32": np.float32([1.1, weight]),
            "f64": [np.nan, -0.1],
            "text": ["Perú", ""],
            "essay": ["", "longer"],
            **{name: pd.to_datetime(["2015-10-01", None]) for name in ("td", "tc", "tm", "tq")},
        }
    )
    written = release - 2 * (release > 119)  # 120 and 121 only add alias variables
    frame.to_stata(
        path := tmp_path / "a.dta",
        write_index=False,
        version=written,
        byteorder=order,
        convert_dates={name: name for name in ("td", "tc", "tm", "tq")},
        value_labels={"i8": {100: "sí"}},
        **({"convert_strl": ["essay"]} if release > 114 else {}),
    )
    if release > 119:
        replace(path, b"<release>%d" % written, b"<release>%d" % release)
    data = read(path)
    assert cells(data) == {
        "i8": [-127, 100],
        "i32": [-5, 2_000_000],
        "f32": [1.1, float(weight)],
        "f64": [None, -0.1],
        "text": ["Perú", ""],
        "essay": ["", "longer"],
        **{name: [pd.Timestamp("2015-10-01"), None] for name in ("td", "tc", "tm", "tq")},
    }
    assert data.variables["i8"].value_labels == {"100": "sí"}


@pytest.mark.parametrize("release", [102, 103, 104, 105, 108, 110, 111, 113])
def test_old_stata_releases_agree_with_pandas(read, cells, tmp_path, release):
    def pair(first, second, size):
        return first.ljust(size, b"\0") + second.ljust(size, b"\0")

    name = 33 if release >= 110 else 9
    parts = [
        struct.pack("<4BH" + "HI"[release > 102], release, 2 * (release > 102), 1, 0, 2, 2),
        bytes((81 if release >= 108 else 32) + 18 * (release >= 105)),
        bytes([252, 255]) if release >= 111 else b"id",
        pair(b"q", b"w", name) + bytes(6) + pair(b"%8.0g", b"%9.0g", 12 if release >= 105 else 7),
        pair(b"yes", b"", name) + pair(b"Agree?", b"", 81 if release >= 108 else 32),
        bytes(5 if release >= 110 else 3 * (release >= 105)),
        struct.pack("<hdhd", 1, 0.5, 32741 if release >= 113 else 32767, 2.5),
        struct.pack(f"<i{name}s3x4i4s", 20, b"yes", 1, 4, 0, 1, b"Yes")
        if release >= 108
        else struct.pack("<H9sxh8s", 1, b"yes", 1, b"Yes"),
    ]
    (path := tmp_path / "a.dta").write_bytes(b"".join(parts))
    expected, data = pd.read_stata(path), read(path)
    assert expected["q"][0] == data.variables["q"].value_labels["1"] == "Yes"
    assert expected["q"].isna().tolist() == [False, True]
    assert cells(data) == {"q": [1, None], "w": expected["w"].tolist()}


def test_a_weight_beside_tagged_values_keeps_every_digit(read, tmp_path):
    frame = pd.DataFrame({"w": [0.1 + 0.2, "a", 2.0, np.nan]})
    pyreadstat.write_dta(frame, path := tmp_path / "a.dta", missing_user_values={"w": ["a"]})
    assert read(path).table["w"].tolist() == ["0.30000000000000004", ".a", "2", ""]


@pytest.mark.parametrize(
    ("write", "style"), [(pyreadstat.write_dta, "%td"), (pyreadstat.write_sav, "DATE11")]
)
def test_years_under_a_date_format_stay_years(read, cells, tmp_path, write, style):
    frame = pd.DataFrame({"year": [2015.0, 2016.0], "ymd": [20150314.0, 20160101.0]})
    write(frame, path := tmp_path / "a", variable_format=dict.fromkeys(frame, style))
    data = read(path)
    assert cells(data) == frame.to_dict("list")
    assert not data.variables["year"].is_date


def test_what_could_be_years_or_days_is_refused(read, tmp_path):
    frame = pd.DataFrame({"when": np.arange(1990.0, 2000)})
    pyreadstat.write_dta(frame, path := tmp_path / "a.dta", variable_format={"when": "%td"})
    with pytest.raises(InputError, match="could be years or days in 1965"):
        read(path)


def test_a_date_that_is_declared_missing_is_empty(read, cells, tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"when": [13_630_723_200.0, 9_999_999_999.0]}),
        path := tmp_path / "a.sav",
        variable_format={"when": "DATE11"},
        missing_ranges={"when": [9_999_999_999.0]},
    )
    assert cells(read(path)) == {"when": [pd.Timestamp("2014-09-22"), None]}


def test_names_match_in_any_case_and_all_absent_ones_are_named(read, cells, tmp_path):
    frame = pd.DataFrame({"Trust": [1.0], "weight": [2.0], "v1": [3.0], "V1": [4.0]})
    frame.to_stata(path := tmp_path / "a.dta", write_index=False)
    assert cells(read(path, " TRUST", "V1", also=lambda _: ["WEIGHT", "absent"])) == {
        "trust": [1],
        "v1": [4],
        "weight": [2],
    }
    with pytest.raises(InputError, match=r"no variable 'trst', 'wieght'.*'Trust'.*'weight'"):
        read(path, "trst", "wieght")
    with pytest.raises(InputError, match="differ only in case"):
        read(path, "v1", "V1")


def test_transport_files_take_labels_from_proc_format(read, tmp_path, write):
    frame, path = pd.DataFrame({"q": [1.0]}), tmp_path / "a.xpt"
    pyreadstat.write_xport(frame, path, variable_format={"q": "YESNO"})
    setup = write("formats.sas", "proc format; value yesno 1='Yes' .r='Refused'; run;")
    assert read(path, setup=setup).variables["q"].value_labels == {"1": "Yes", ".r": "Refused"}
    path.write_bytes(path.read_bytes() + path.read_bytes()[240:])
    with pytest.raises(InputError, match="several data sets"):
        read(path)


def test_parquet(read, cells, tmp_path):
    columns = {
        "code": pa.array([1.1, None], pa.float32()),
        "level": pa.array([" Yes", None]).dictionary_encode(),
        "count": pa.array([None, 7], pa.int8()),
        "day": pa.array([16_508, None], pa.date32()),
        "local": pa.array([1_451_602_800, None], pa.timestamp("s", "+09:00")),
        "nested": pa.array([[1], []]),
    }
    pyarrow.parquet.write_table(pa.table(columns), path := tmp_path / "a")
    assert cells(read(path, "code", also=lambda _: columns)) == {
        "code": [1.1, None],
        "level": ["Yes", ""],
        "count": [None, 7],
        "day": [pd.Timestamp("2015-03-14"), None],
        "local": [pd.Timestamp("2016-01-01 08:00"), None],
    }


def test_r_factors_and_haven_attributes(read, cells, tmp_path):
    refused, absent = struct.unpack(">d", bytes.fromhex("7ff80061000007a2"))[0], -(2**31)
    columns = {
        "factor": serialise([2, absent, 1], levels=serialise(["Sí", "No"])),
        "spss": serialise(
            [1.0, 9.0, 95.0],
            label=serialise(["Agree?"]),
            labels=serialise([1.0], names=serialise(["Yes"])),
            na_values=serialise([9.0]),
            na_range=serialise([90.0, np.inf]),
        ),
        "stata": serialise(
            [1.0, refused, np.nan], labels=serialise([refused], names=serialise(["R"]))
        ),
        "day": serialise([16_508.0, np.nan, 0.0], **{"class": serialise(["Date"])}),
        "matrix": serialise([1.0] * 6),
    }
    shape = {"class": serialise(["data.frame"]), "row.names": serialise([absent, -3])}
    frame = serialise(list(columns.values()), names=serialise(list(columns)), **shape)
    (path := tmp_path / "a.rds").write_bytes(b"X\n" + struct.pack(">3i", 2, 0, 0) + frame)
    data = read(path, "factor", also=lambda _: columns)
    assert cells(data) == {
        "factor": [2, None, 1],
        "spss": [1, 9, 95],
        "stata": ["1", ".a", ""],
        "day": [pd.Timestamp("2015-03-14"), None, pd.Timestamp("1970-01-01")],
    }
    factor, spss, stata, _ = data.variables.values()
    assert factor.value_labels == {"1": "Sí", "2": "No"}
    assert (spss.label, spss.value_labels, spss.missing) == ("Agree?", {"1": "Yes"}, ["9", "95"])
    assert (stata.value_labels, stata.missing) == ({".a": "R"}, [".a"])


@pytest.mark.parametrize(
    ("levels", "codes", "labels"),
    [
        (["(0) No", "(04) Yes"], [4, None, 0], {"0": "No", "4": "Yes"}),
        (["-1", "2010"], [2010, None, -1], {"-1": "-1", "2010": "2010"}),
        (["5", "More"], [2, None, 1], {"1": "5", "2": "More"}),
    ],
)
def test_levels_that_state_their_codes(read, cells, tmp_path, levels, codes, labels):
    frame = pd.DataFrame({"q": pd.Categorical.from_codes([1, -1, 0], levels)})
    rdata.write_rds(path := tmp_path / "a.rds", frame)
    assert (cells(read(path))["q"], read(path).variables["q"].value_labels) == (codes, labels)


@pytest.mark.parametrize("name", ["test_dataframe.rda", "test_dataframe.rds"])
def test_frames_that_r_wrote(read, cells, name):
    data = read(rdata.TESTDATA_PATH / name)
    assert cells(data) == {"class": [1, 2, 2], "value": [1, 2, 3]}
    assert data.variables["class"].value_labels == {"1": "a", "2": "b"}


def test_member_chooses_among_r_frames(read, cells, tmp_path):
    objects = {"w1": pd.DataFrame({"q": [1.0]}), "w2": pd.DataFrame({"q": [2.0]}), "note": "x"}
    rdata.write_rda(path := tmp_path / "a.RData", objects)
    assert cells(read(path, member="W2")) == {"q": [2]}
    with pytest.raises(InputError, match=r"several data frames\. Set member to one of w1, w2\.$"):
        read(path)
