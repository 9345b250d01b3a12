import zlib

import matplotlib as mpl
import numpy as np
import openpyxl
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from surveytao.config.rows import ItemRow, SurveyRow
from surveytao.errors import InputError
from surveytao.harmonise.published import read_published

HEADER = ["Country", "Date", "Yes", "No", "DK", "Total"]
ROWS = [
    ["Chile", "Spring, 2013", "68", "24", "8", "100"],
    ["", "Spring, 2007", "64", "31", "5", "100"],
    ["South Africa", "Spring, 2013", "32", "61", "7", "100"],
    ["", "Summer, 2002", "37", "63", "", "100"],
]
EXPECTED = {
    ("Chile", 2013): [240, 680, 80],
    ("Chile", 2007): [310, 640, 50],
    ("South Africa", 2013): [610, 320, 70],
    ("South Africa", 2002): [630, 370, 0],
}
CSV = "\n".join(";".join(cells) for cells in [HEADER, *ROWS]) + "\n"
SHEET = {"country_column": "country", "year_column": "date", "sample_size": "1,000"}
PDF = {"pages": "1", "columns": "country, date, yes, no, dk, total"}
RULE = "a line across the table"
LEFTS = [50, 150, 280, 340, 400, 460, 520]


def read(path, *items, **columns):
    columns = {name: cell for name, cell in (SHEET | columns).items() if cell}
    row = SurveyRow.parse({"survey": "s", "path": path, "format": "table"} | columns)
    usual = {"survey": "s", "item": "a", "variable": "Q1", "values": "no,yes", "nonresponse": "dk"}
    return read_published(path, row, [ItemRow.parse(usual | item) for item in items or [{}]])


def figures(counts, item="a"):
    """Each sample's responses, then its non-responses."""
    samples = counts[counts["item"] == item].groupby(["country", "year"])
    return {
        key: np.round([*rows["n"], rows["n_nonresponse"].iloc[0]], 6).tolist()
        for key, rows in samples
    }


def placed(page):
    """A line is text from the margin, or a list of cells."""
    for k, line in enumerate(page):
        for x, text in zip(LEFTS, [line] if isinstance(line, str) else line, strict=False):
            if text:
                yield x, 750 - 14 * k, text


def by_matplotlib(path, pages):
    """Embedded TrueType, with figures aligned on the right."""
    with mpl.rc_context({"pdf.fonttype": 42}), PdfPages(path) as document:
        for page in pages:
            sheet = Figure((8.5, 11))
            for x, y, text in placed(page):
                side = "right" if x > 200 else "left"
                sheet.text(x / 612, y / 792, text, size=9, ha=side, parse_math=False)
            document.savefig(sheet)
    return path


def by_operators(path, pages, font="Helvetica"):
    """A standard font, aligned on the left. What follows ^ is raised."""
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b""]
    resources = f"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/{font}>>>>>>"
    for page in pages:
        shown = ""
        for x, y, text in reversed(list(placed(page))):
            if text == RULE:
                shown += f"{x} {y + 3} m 550 {y + 3} l S\n"
                continue
            plain, _, raised = text.partition("^")
            shown += f"BT /F 9 Tf {x} {y} Td ({plain}) Tj /F 6 Tf 3 Ts ({raised}) Tj 0 Ts ET\n"
        data = zlib.compress(shown.encode())
        objects += [
            b"<</Length %d/Filter/FlateDecode>>stream\n%s\nendstream" % (len(data), data),
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{resources}"
            f"/Contents {len(objects) + 1} 0 R>>".encode(),
        ]
    kids = " ".join(f"{4 + 2 * k} 0 R" for k in range(len(pages)))
    objects[1] = f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>".encode()
    body, offsets = b"%PDF-1.4\n", b""
    for k, content in enumerate(objects, 1):
        offsets += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (k, content)
    size = len(objects) + 1
    end = b"xref\n0 %d\n0000000000 65535 f \n%strailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n"
    path.write_bytes(body + end % (size, offsets, size, len(body)) + b"%%EOF\n")
    return path


@pytest.fixture
def pdf(tmp_path):
    return lambda *pages: by_operators(tmp_path / "report.pdf", pages)


def test_percentages_become_counts(write):
    counts = read(write("t.csv", "Table 4. Acceptance\n\n" + CSV + "Source: a report;;;;;\n"))
    assert figures(counts) == EXPECTED
    assert counts.iloc[1].tolist() == ["", "Chile", 2013, "a", 2, 680, 920, 80, 0]
    assert list(counts.index[::2]) == [4, 5, 6, 7]
    assert counts.attrs["source"].endswith("t.csv")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("45%;50 %;5%", [500, 450, 50]),
        ("45,5;50,0;4,5", [500, 455, 45]),
        ("45*;50\u2020;5\u00b9", [500, 450, 50]),
        ("45a;50 (b);5[1]", [500, 450, 50]),
        ("40;60;*", [600, 400, 0]),
        ("40;60;<1", [600, 400, 0]),
        ("40;60;\u2013", [600, 400, 0]),
        ("33;33;33", [333.333333] * 3),
        ("0.45;0.5;0.05", [500, 450, 50]),
    ],
)
def test_cells_as_printed(write, cells, expected):
    path = write("t.csv", f"country;date;yes;no;dk\nPeru*;2013\u00b2;{cells}\nChad;2013;-;-;n/a\n")
    assert figures(read(path)) == {("Peru", 2013): expected}


def test_a_workbook_with_merged_names_and_percent_formats(tmp_path):
    book = openpyxl.Workbook()
    book.active = book.create_sheet("Q1")
    book.active.append(["Country", "Date", "Yes", "No", "Don\u2019t\nknow", "N"])
    book.active.append(["Chile", 2013, 0.68, 0.24, 0.08, 1000])
    book.active.append([None, 2007, 0.64, 0.36, "<1", 500])
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    item = {"nonresponse": "don't know"}
    counts = read(tmp_path / "t.xlsx", item, sample_size="", sample_size_column="n", member="q1")
    assert figures(counts) == {("Chile", 2013): [240, 680, 80], ("Chile", 2007): [180, 320, 0]}


def test_sizes_and_years_by_country_and_polls_of_one_year_are_pooled(write):
    path = write("t.csv", CSV.replace("Spring, 2007", "Fall, 2013"))
    counts = read(path, sample_size="CHL=100; South Africa 2002=200; *=1000")
    assert figures(counts) == {
        ("Chile", 2013): [55, 132, 13],
        ("South Africa", 2002): [126, 74, 0],
        ("South Africa", 2013): [610, 320, 70],
    }
    path = write("t.csv", "country,yes,no,dk\nChile,50,50,0\nPeru,50,50,0\n")
    counts = read(path, year_column="", year="2013", years="PE=2014")
    assert list(figures(counts)) == [("Chile", 2013), ("Peru", 2014)]


def test_several_questions_by_row_or_by_column(write):
    long = "q,country,yes,no,dk\nQ1. Army,Chile,60,30,10\n,Peru,50,50,\nQ10. Press,Chile,20,80,\n"
    place = {"year_column": "", "year": "2013"}
    other = {"item": "b", "variable": "q10"}
    counts = read(write("t.csv", long), {}, other, question_column="q", **place)
    assert figures(counts) == {("Chile", 2013): [300, 600, 100], ("Peru", 2013): [500, 500, 0]}
    assert figures(counts, "b") == {("Chile", 2013): [800, 200, 0]}
    other |= {"values": "bad,good", "nonresponse": ""}
    wide = write("t.csv", "country,yes,no,dk,good,bad\nChile,60,30,10,25,75\n")
    assert figures(read(wide, {}, other, **place), "b") == {("Chile", 2013): [750, 250, 0]}


def test_a_skipped_row_takes_its_later_years_with_it(write, pdf):
    chile = {key: value for key, value in EXPECTED.items() if key[0] == "Chile"}
    assert figures(read(write("t.csv", CSV), skip_rows="South Africa")) == chile
    assert figures(read(pdf(["Q1", *ROWS]), **PDF, skip_rows="South Africa")) == chile
    noted = CSV.replace("\n;Summer", "\nUrban only:;;;;;\n;Summer")
    assert figures(read(write("t.csv", noted), skip_rows="urban")) == EXPECTED


def test_a_year_to_the_left_heads_several_countries(write):
    path = write("t.csv", "date,country,yes,no,dk\n2013,Chile,50,50,0\n,Peru,50,50,0\n")
    assert list(figures(read(path))) == [("Chile", 2013), ("Peru", 2013)]


def test_counts_are_checked_against_their_total(write, pdf):
    counts = {"cells": "Counts", "sample_size": ""}
    text = "country,date,yes,no,dk,refused,total\nPeru,2013,700,250,30,20,1000\n"
    found = read(write("t.csv", text), {"nonresponse": "other"}, **counts)
    assert figures(found) == {("Peru", 2013): [250, 700, 50]}
    with pytest.raises(InputError, match=r"row 2: the sum of .* is 930; .* its total"):
        read(write("t.csv", text.replace("700", "630")), {"nonresponse": "other"}, **counts)
    path = pdf(["Q1", ["Peru", "2013", "1,700", "250", "50", "2,000"]])
    assert figures(read(path, **PDF, **counts)) == {("Peru", 2013): [250, 1700, 50]}


@pytest.mark.parametrize(
    ("change", "item", "columns", "message"),
    [
        (("68", "86"), {}, {}, "row 2: the sum of no, yes, dk is 118"),
        (("68", "66"), {}, {}, "row 2: the sum of no, yes, dk is 98"),
        (("68", "6B8"), {}, {}, "row 2: yes is '6B8'"),
        (("68;24", "108;-16"), {}, {}, "row 2: no is '-16'"),
        (("Chile", ""), {}, {}, "row 2: country is empty"),
        (("2007", "2013"), {}, {}, "row 3: .* same country and date"),
        (("Africa;Spring, 2013", "Africa;"), {}, {}, "row 4: .* gives it a year"),
        (("2007", "last"), {}, {}, "row 3: date is 'Spring, last'"),
        (("Total", "Net"), {}, {}, "what to do with the column 'net'"),
        (("", ""), {"nonresponse": ""}, {}, "what to do with the column 'dk'"),
        (("", ""), {"nonresponse": ""}, {"skip_columns": "dk"}, "the sum of no, yes is 92"),
        (("", ""), {"values": "no,yess"}, {}, "no column 'yess'. Did you mean 'yes'"),
        (("", ""), {"when": "form = 1"}, {}, "no use for when"),
        (("", ""), {}, {"sample_size": "Chile=800"}, "row 4: .* sample_size has no entry"),
        (("", ""), {}, {"sample_size": "Chle=800; *=900"}, "sample_size names Chle"),
        (("", ""), {}, PDF, "not a PDF"),
        (("", ""), {}, {"sample_size": ""}, "needs either sample_size or"),
        (("", ""), {}, {"format": "csv"}, "sample_size is for published tables"),
        (("", ""), {}, {"pages": "3"}, "both pages and columns"),
    ],
)
def test_faults_in_a_sheet_are_named(write, change, item, columns, message):
    with pytest.raises(InputError, match=message):
        read(write("t.csv", CSV.replace(*change)), item, **columns)


@pytest.mark.parametrize(
    "make", [by_matplotlib, by_operators, lambda *both: by_operators(*both, font="Courier")]
)
def test_a_report_with_several_questions_over_several_pages(tmp_path, make):
    head, scale = "Global Attitudes 2013", ["", "", "1", "2", "3", "DK"]
    pages = [
        ["Contents", "Q1 Acceptance"],
        [head, "Q.1 Should society accept it?", HEADER, *ROWS[:3], "", "* Urban only.", "Page 2"],
        [head, HEADER, ROWS[3], "", "Q1a And you?", ["Peru", "2013", "1", "99", "0", "100"]],
        [head, "Q2 How much?", scale, ["Peru", "2013", "20", "30", "50", "*"]],
    ]
    pages[3] += [["Chad", "2013", "40", "", "50", "10"], "", "", "", ["Report", "", "", "", "4"]]
    counts = read(
        make(tmp_path / "report.pdf", pages),
        {},
        {"item": "b", "variable": "Q2", "values": "1..3"},
        pages="2-4",
        columns="Q2=country, date, 1..3, dk; *=" + PDF["columns"],
    )
    assert figures(counts) == EXPECTED
    assert figures(counts, "b") == {
        ("Peru", 2013): [200, 300, 500, 0],
        ("Chad", 2013): [400, 0, 500, 100],
    }


def test_footnote_numbers_leaders_and_wrapped_names_in_a_pdf(pdf):
    page = [
        "Q1",
        "Northern",
        ["Ireland", "2013", "45^1", "50", "5", "100"],
        ["Guinea-", "2013", "10", "90", "-", "100"],
        "Bissau",
        "Asia",
        ["China^2", "2013^3", "20", "80", "0", "100"],
        ["United", "2013", "60", "40", "0", "100"],
        ["States", "2007", "50", "50", "0", "100"],
        "Chad",
        ["", "2013", "30", "70", "0", "100"],
        ["Peru" + "." * 30, "2013", "40", "60", "0", "100"],
        ["Median", "2013", "40", "50", "0"],
    ]
    assert figures(read(pdf(page), **PDF, skip_rows="asia; median")) == {
        ("Northern Ireland", 2013): [500, 450, 50],
        ("Guinea- Bissau", 2013): [900, 100, 0],
        ("China", 2013): [800, 200, 0],
        ("United States", 2013): [400, 600, 0],
        ("United States", 2007): [500, 500, 0],
        ("Chad", 2013): [700, 300, 0],
        ("Peru", 2013): [600, 400, 0],
    }
    with pytest.raises(InputError, match=r"page 1, line 6\): country is 'Asia'; it stands alone"):
        read(pdf(page), **PDF, skip_rows="median")


def test_names_in_the_middle_of_their_rows_are_read_only_between_rules(pdf):
    rows = [["", *cells[1:]] for cells in ROWS]
    page = ["Q1", RULE, rows[0], "Chile", rows[1], RULE, rows[2], "South Africa", rows[3], RULE]
    assert figures(read(pdf(page), **PDF)) == EXPECTED
    with pytest.raises(InputError, match="name must be on or above its first row"):
        read(pdf([line for line in page if line != RULE]), **PDF)


def test_unnumbered_questions_need_an_end_and_rows_can_be_questions(pdf):
    army, press = ["The army", "2013", "30", "70"], ["The press", "2013", "45", "55"]
    path = pdf(
        [
            "Do you trust these?",
            army,
            press,
            "Is each of these doing a good job, in your view?",
            army,
        ]
    )
    columns = PDF | {"columns": "who, date, yes, no", "question_column": "who"}
    columns |= {"country": "Peru", "country_column": ""}
    item = {"variable": "Do you trust > the press", "nonresponse": ""}
    with pytest.raises(InputError, match=r"page 1, line 4: .* 'Do you trust until Is each of'"):
        read(path, item, **columns)
    item["variable"] = "Do you trust until Is each > the press"
    assert figures(read(path, item, **columns)) == {("Peru", 2013): [550, 450, 0]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (["Peru", "2013", "45", "50", "5", "100", "7"], "page 1, line 4: .* does not fit"),
        (["Peru", "2013", "45", "40", "5", "100"], r"page 1, line 4\): the sum of .* is 90"),
        (["Peru", "2013", "4S", "50", "5", "100"], r"page 1, line 4\): yes is '4S'"),
        (["Peru", "", "45"], r"page 1, line 4\): the sum of .* is 45"),
        ("Peru 2013 45 50 5 100", r"page 1, line 4\): country is 'Peru 2013"),
        (["", "Fall, 2012", "45", "50", "5", "100"], r"line 4\): .* years change direction"),
    ],
)
def test_a_faulty_line_of_a_pdf_is_named(pdf, line, message):
    with pytest.raises(InputError, match=message):
        read(pdf(["Q1", *ROWS[:2], line, *ROWS[2:]]), **PDF)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"pages": "2"}, "page 2: it has no text, so it is probably a scan"),
        ({"pages": "3"}, "there is no page 3"),
        ({"pages": "Q2=1"}, "pages has no entry for 'Q1'"),
        ({"pages": "", "columns": ""}, "a PDF needs pages and columns"),
        ({"columns": "country, date, yes, no, dk"}, "page 1, line 2: .* does not fit"),
        ({"columns": "country, date, yes, no, dk, na, total"}, "has 6 cells, but there are 7"),
        ({"columns": "nation, date, yes, no, dk, total"}, "columns must name 'country'"),
    ],
)
def test_a_wrong_declaration_of_a_pdf_is_named(pdf, columns, message):
    with pytest.raises(InputError, match=message):
        read(pdf(["Q1", *ROWS], []), **PDF | columns)


def test_a_missing_heading_and_a_damaged_pdf(pdf):
    path = pdf(["Q10", *ROWS])
    with pytest.raises(InputError, match="no line on page 1 has 'Q1'"):
        read(path, **PDF)
    assert figures(read(path, {"variable": "*"}, **PDF)) == EXPECTED
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(InputError, match="cannot be read as a PDF"):
        read(path, **PDF)
