"""The typed reader gives one reading of a column, whatever format holds it."""

import struct

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from surveytao import InputError
from surveytao.tables.counts import read_counts
from surveytao.tables.survey_files import ReadOptions, read_dictionary
from surveytao.tables.typed import read_cells, read_table
from tests.formats import FORMATS, R_NA, factor, r_frame, save, serialise, write_rds

AGREE = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]
LABELLED = [kind for kind in FORMATS if kind != "csv"]


@pytest.fixture
def column(tmp_path):
    def column(values, kind="rds"):
        frame = pd.DataFrame({"x": values, "other": 1.0})
        return read_table(save(frame, kind, tmp_path / "a"), ["X"])["x"]

    return column


def plain(series):
    return [None if pd.isna(value) else value for value in series]


@pytest.mark.parametrize("kind", FORMATS)
def test_categories_are_their_labels(column, kind):
    x = column(factor(["Ohio", "Refused", None, "Iowa"], ["Ohio", "Utah", "Iowa", "Refused"]), kind)
    assert x.is_categorical
    assert x.text().tolist() == ["Ohio", "", "", "Iowa"]
    assert x.text(keep_non_answers=True).tolist() == ["Ohio", "Refused", "", "Iowa"]
    assert "'Refused' (1 rows)" in x.note


@pytest.mark.parametrize("kind", FORMATS)
def test_levels_that_are_numbers_but_for_an_end_are_quantities(column, kind):
    levels = ["18", "19", "40", "89 or older", "Don't know"]
    x = column(factor(["40", "89 or older", "Don't know", "18", "19"], levels), kind)
    assert x.kind == "number"
    assert plain(x.numbers()) == [40, 89, None, 18, 19]


@pytest.mark.parametrize("kind", LABELLED)
def test_worded_ends_continue_a_numbered_scale(column, kind):
    levels = ["Left", "1", "2", "3", "Right"]
    assert column(factor(levels, levels), kind).scores().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("kind", LABELLED)
def test_a_scale_keeps_its_order_and_its_unused_levels(column, kind):
    x = column(factor([AGREE[3], "No answer", *AGREE[:2]], [*AGREE, "No answer"]), kind)
    assert plain(x.scores()) == [4, None, 1, 2]


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("kind", FORMATS)
def test_a_scale_in_the_order_of_the_alphabet_is_refused(column, kind, ordered):
    with pytest.raises(InputError, match=r"x has .* order .*'Agree', 'Disagree'"):
        column(factor(AGREE, ordered=ordered), kind).scores(is_known_ordinal=True)


def test_a_few_labels_leave_codes_as_quantities(tmp_path):
    frame = pd.DataFrame({"age": [0.0, 21, 22, 99]})
    labels = {"age": {0: "No ideal age", 99: "Break off"}}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    age = read_table(tmp_path / "a.sav", ["age"])["age"]
    assert (age.kind, plain(age.numbers())) == ("number", [0, 21, 22, None])


def test_a_factor_of_numbers_has_categories_that_can_still_be_counted(column):
    x = column(factor([2010, 2012, 2010]))
    assert (x.kind, x.numbers().tolist()) == ("nominal", [2010, 2012, 2010])


def test_codes_of_places_are_not_taken_for_non_answers(column):
    assert column(["DK", "NA", "NC", "FR"], "csv").text().tolist() == ["DK", "NA", "NC", "FR"]
    assert column(["Yes", "No", "DK", "NA"], "csv").text().tolist() == ["Yes", "No", "", ""]


def test_a_slip_among_numbers_is_refused(column):
    with pytest.raises(InputError, match="row 4: x is '3o'; it must be a number"):
        column(["1", "2", "3o", "4"], "csv").numbers()


@pytest.mark.parametrize(
    ("text", "people"),
    [
        ('g,n\na,"78,562"\nb,950\n', [78_562, 950]),
        ('g,n\na,"78,562"\nb,"1,204,000"\n', [78_562, 1_204_000]),
        ("g;n\na;78.562\nb;950\n", [78_562, 950]),
        ("g;n\na;78,562\nb;21,438\n", [78.562, 21.438]),
        ("g,n\na,78.5\nb,950\n", [78.5, 950]),
    ],
)
def test_counts_of_people_may_have_thousands_separators(write, text, people):
    assert read_table(write("a.csv", text), ["n"])["n"].people().tolist() == people


def test_a_count_that_could_be_either_is_refused(write):
    with pytest.raises(InputError, match=r"row 2: .* decimal mark or a thousands"):
        read_table(write("a.csv", "g,n\na,78.562\nb,950\n"), ["n"])["n"].people()


@pytest.mark.parametrize("kind", FORMATS)
def test_counts_come_in_any_format(small_counts, tmp_path, kind):
    frame = small_counts.astype({"country": "category", "item": "category"})
    counts = read_counts(save(frame, kind, tmp_path / "a", np.random.default_rng(1)))
    assert counts[list(frame)].to_numpy().tolist() == small_counts.to_numpy().tolist()


TRUST = serialise([-1.0, 1.0], names=serialise(["Don't know", "A lot"]))


@pytest.mark.parametrize(
    "table",
    [
        serialise([TRUST], names=serialise(["scale"])),
        serialise([serialise([0.0], names=serialise(["Baby"])), TRUST]),
    ],
)
def test_value_labels_that_r_keeps_on_the_frame(tmp_path, table):
    attributes = {"val.labels": serialise(["", "scale"]), "label.table": table}
    path = write_rds(pd.DataFrame({"age": [30], "trust": [1]}), tmp_path / "a.rds", **attributes)
    trust = read_dictionary(path, ReadOptions())[1]
    assert trust.value_labels == {"-1": "Don't know", "1": "A lot"}


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"var.labels": serialise(["Trust", "Satisfaction", "Age"])}, ["", ""]),
        ({"label.table": serialise([TRUST] * 3)}, ["", ""]),
        (
            {"var.labels": serialise(["Age", "Satis"]), "val.labels": serialise(["", "satis"])},
            ["", ""],
        ),
        (
            {"variable.labels": serialise(["T", "A", "S"], names=serialise(["t", "age", "satis"]))},
            ["S", "A"],
        ),
    ],
)
def test_labels_do_not_slip_when_r_cuts_or_moves_columns(tmp_path, attributes, expected):
    path = write_rds(pd.DataFrame({"satis": [1], "age": [30]}), tmp_path / "a.rds", **attributes)
    dictionary = read_dictionary(path, ReadOptions())
    assert [variable.label for variable in dictionary] == expected
    assert not any(variable.value_labels for variable in dictionary)


def test_an_rds_packed_by_zstd(tmp_path):
    path = write_rds(pd.DataFrame({"x": [1, 2]}), tmp_path / "a.rds")
    path.write_bytes(pa.compress(path.read_bytes(), "zstd", asbytes=True))
    assert read_table(path, ["x"])["x"].numbers().tolist() == [1, 2]


def test_a_workspace_with_other_objects_beside_its_frame(tmp_path):
    def word(text):
        return struct.pack(">ii", 9, len(text)) + text

    objects = {
        b"bytes": struct.pack(">ii", 24, 3) + b"abc",
        b"base": struct.pack(">i", 250),
        b"stats": struct.pack(">iii", 248, 0, 1) + word(b"package:stats"),
        b"d": r_frame(pd.DataFrame({"x": [1, 2]})),
        b"unbound": struct.pack(">i", 252),
    }
    pairs = [struct.pack(">ii", 2 | 1 << 10, 1) + word(k) + v for k, v in objects.items()]
    path = tmp_path / "a.RData"
    path.write_bytes(b"RDX2\nX\n" + struct.pack(">3i", 2, 0, 0) + b"".join(pairs) + b"\0\0\0\xfe")
    assert read_table(path, ["x"])["x"].numbers().tolist() == [1, 2]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("second", "respondents"),
    [
        (["Response ID", "Trust"], 5),
        (["Who", "Trust in the courts"], 5),
        (["R_9", "Don't know"], 6),
        (["R_9", "four"], 6),
    ],
)
def test_a_second_header_row_is_no_respondent(tmp_path, suffix, second, respondents):
    rows = [second, *([f"R_{k}", k] for k in range(5))]
    frame = pd.DataFrame(rows, columns=["ResponseId", "Q1"])
    path = tmp_path / f"a.{suffix}"
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path, index=False)
    table = read_table(path, ["q1"])
    assert len(table.rows) == respondents
    assert table["q1"].variable.label == (second[1] if respondents == 5 else "")


def test_a_party_is_no_refusal(column):
    parties = ["Con", "Lab", "Ref", "Don't know"]
    assert column(parties, "csv").text().tolist() == ["Con", "Lab", "Ref", ""]


def test_r_times_are_on_their_own_clock(tmp_path):
    new_year = serialise(
        [1420038000.0], tzone=serialise(["Asia/Tokyo"]), **{"class": serialise(["POSIXct"])}
    )
    shape = {"class": serialise(["data.frame"]), "row.names": serialise([R_NA, -1])}
    frame = serialise([new_year], names=serialise(["day"]), **shape)
    (tmp_path / "a.rds").write_bytes(b"X\n" + struct.pack(">3i", 2, 0, 0) + frame)
    assert read_table(tmp_path / "a.rds", ["day"])["day"].stored[1] == pd.Timestamp("2015-01-01")


def test_cells_keep_long_ids_and_names_that_differ_in_case(tmp_path):
    frame = pd.DataFrame({"id": [2**62 + 1, 2**62 + 2], "sigma": 1, "Sigma": 2})
    cells = read_cells(save(frame, "parquet", tmp_path / "a"), ["ID"], role="the draws")
    assert cells.to_dict("list") == frame.rename(columns={"id": "ID"}).to_dict("list")


def test_counts_from_another_calendar_are_refused(small_counts):
    with pytest.raises(InputError, match="row 1: year is '2157'; that year is still to come"):
        read_counts(small_counts.assign(year=small_counts["year"] + 157))


@pytest.mark.parametrize("kind", ["sav", "rds"])
@pytest.mark.parametrize(
    "levels",
    [
        [*AGREE, "It depends"],
        ["Very easy", "Easy", "Difficult", "Very difficult", "Never tried"],
        ["Yes", "No", "Not eligible to vote"],
        ["Primaria", "Secundaria", "Superior", "[NO LEER] Otra"],
    ],
)
def test_an_answer_off_the_scale_is_not_its_top(column, kind, levels):
    x = column(factor(levels, levels, True), kind)
    with pytest.raises(InputError, match="is not on the scale"):
        x.scores()
    assert plain(x.without(levels[-1:]).scores()) == [*range(1, len(levels)), None]


def test_a_code_that_leaps_from_the_scale_is_off_it(tmp_path):
    labels = {0: "Never", 1: "Once or twice", 2: "A few times", 3: "Often", 7: "No contact"}
    frame = pd.DataFrame({"x": [0.0, 1, 2, 3, 7]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels={"x": labels})
    assert read_table(tmp_path / "a.sav", ["x"])["x"].off_scale == ["No contact"]


@pytest.mark.parametrize("kind", ["sav", "rds"])
@pytest.mark.parametrize(
    "levels",
    [
        ["Poor", "Fair", "Good", "Superb"],
        ["Very poor", "Poor", "Good", "Very good", "Excellent"],
        ["Easy", "Difficult", "Impossible"],
        ["Never", "Rarely", "Sometimes", "Often", "Very often", "Always"],
        ["Never", "Rarely", "Sometimes", "Often", "Every day"],
        ["No", "Yes, a little", "Yes, a lot"],
        ["Disagree", "It depends", "Agree"],
        ["Strongly disagree", "Disagree", "Not sure", "Agree", "Strongly agree"],
    ],
)
def test_whole_scales_keep_every_answer(column, kind, levels):
    x = column(factor(levels, levels, True), kind)
    assert plain(x.scores()) == list(range(1, len(levels) + 1))
    assert list(x.scored_labels().values()) == levels


@pytest.mark.parametrize(
    "label", ["Weet niet", "Vet ej", "Trudno powiedzieć", "Fikrim yok", "わからない", "모름/무응답"]
)
def test_no_answer_is_known_in_further_languages(column, label):
    levels = ["alpha", "beta", "gamma", label]
    assert plain(column(factor(levels, levels, True)).scores()) == [1, 2, 3, None]
