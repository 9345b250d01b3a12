import io

import pandas as pd
import pytest

from surveytao import InputError
from surveytao.tables.codes import parse_codes
from surveytao.tables.counts import read_counts
from surveytao.tables.numbers import to_numbers
from surveytao.tables.writing import staged, write_csv

CLEAN = "country,year,item,r,n\nNA,2000,q,1,1200.5\nNA,2000,q,2,33.25\n"


@pytest.mark.parametrize(
    "text",
    [
        "country;year;item;r;n\r\nNA;2000;q;1;1200,5\r\nNA;2000;q;2;33,25\r\n",
        "\ufeffCountry\t YEAR\tItem\tR\tN\nNA \t2000.0\tq\t1\t1200.5\nna\t2000\tQ\t2\t33.25",
        "Counts, by country\n\ncountry,year,item,r,n,,\n\n"
        'NA,2000,q,1,"1,200.5",,\n,,,,,,\nNA,2000,q,2,33.25,,\n \n',
        "sep=;\nn;r;item;year;country\n1.200,5;1;q;2000;NA\n33,25;2;q;2000;NA\n",
    ],
)
def test_files_as_people_save_them_read_like_a_clean_one(write, text):
    expected = read_counts(write("clean.csv", CLEAN))
    assert expected["country"].tolist() == ["NA", "NA"]
    assert read_counts(write("saved.csv", text)).to_numpy().tolist() == expected.to_numpy().tolist()


def test_excel_under_a_title(write, tmp_path):
    expected = read_counts(write("clean.csv", CLEAN))
    expected.iloc[:, 1:6].to_excel(tmp_path / "counts.xlsx", index=False, startrow=2)
    found = read_counts(tmp_path / "counts.xlsx")
    assert found.to_numpy().tolist() == expected.to_numpy().tolist()
    assert found.index.tolist() == [4, 5]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Peru,2000,q,1,10\n\nPeru,2000,q,2,ten", "row 4: n is 'ten'"),
        ("Peru,2000,q,1,-3", "row 2: n is '-3'"),
        ("Peru,2000,q,0,30", "row 2: r is '0'"),
        ("Peru,99,q,1,30", "row 2: year is '99'"),
        (",2000,q,1,30", "row 2: country is empty"),
        ("Peru,2000,q,1,30\nPeru,2000,q,1,31", "row 3: .* same survey, country, year, item and r"),
        ("Peru,2000,q,1,30\nPeru,2000,q,2,30,5", "row 3: it has 6 cells"),
        (
            'Peru,2000,q,1,"1,200"\nPeru,2000,q,2,800',
            "row 2: .* decimal mark or a thousands separator",
        ),
        ("Peru,2000,q,1,0.4\nPeru,2000,q,2,0.6", "not shares"),
        ("Peru,2000,q,1,40\nPeru,2001,q,1,0.4\nPeru,2001,q,2,0.6", "row 3: .* not shares"),
        ('Peru,2000,q,1,30\nPeru,2000,q,2,"30\nPeru,2000,q,3,30', "row 3: .* does not close it"),
        ("", "no rows"),
    ],
)
def test_bad_counts_name_the_file_row_and_cause(write, rows, message):
    with pytest.raises(InputError, match=rf"bad\.csv.*{message}"):
        read_counts(write("bad.csv", f"country,year,item,r,n\n{rows}\n"))


def test_other_encodings_are_refused_unless_declared(write):
    path = write("counts.csv", CLEAN.replace("NA", "Perú"), "latin1")
    with pytest.raises(InputError, match="not UTF-8"):
        read_counts(path)
    assert set(read_counts(path, "latin1")["country"]) == {"Perú"}


def test_a_point_before_three_digits_is_ambiguous_only_outside_comma_files():
    column = pd.Series(["1.250", "2"], name="w")
    assert to_numbers(column).tolist() == [1.25, 2]
    column.attrs = {"separator": ";"}
    with pytest.raises(InputError, match="thousands"):
        to_numbers(column)


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("4,3,2,1", ("4", "3", "2", "1")),
        ("04; 3.0 2", ("4", "3", "2")),
        ("3:1, -2..-1", ("3", "2", "1", "-2", "-1")),
        ("No; Yes, sometimes", ("no", "yes, sometimes")),
        ("Strongly agree, .A", ("strongly agree", ".a")),
    ],
)
def test_code_lists(text, codes):
    assert parse_codes(text) == codes


def test_text_never_becomes_a_formula():
    stream = io.StringIO()
    write_csv(pd.DataFrame({"label": ["=1+1", "@x", "Peru"], "n": [-1, 2, 3]}), stream)
    assert stream.getvalue() == "label,n\n'=1+1,-1\n'@x,2\nPeru,3\n"


def test_a_failed_write_changes_nothing(write, tmp_path):
    path = write("result.txt", "earlier")
    with pytest.raises(OSError, match="full"), staged(tmp_path) as staging:
        (staging / "result.txt").write_text("half")
        raise OSError("disk full")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


def test_digits_of_another_script_are_named_and_not_a_crash():
    with pytest.raises(InputError, match="row 0: n is"):
        to_numbers(pd.Series(["\uff16\uff14\uff10"], name="n"))
