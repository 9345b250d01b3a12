"""The examples on the pages about setting up a study."""

import re
import shlex

import pandas as pd
import pytest

import surveytao
from surveytao.config.rows import DemographicRow, ItemRow, SurveyRow
from surveytao.config.sheets import read_cells
from surveytao.config.study import load_study

PAGES = ["study", "search", "checks", "comparing", "dcpotools", "harmonising", "countries"]
PAGES += ["downloads", "formats", "published-tables"]
ITEMS = "survey,item,variable,values\npoll,marry2,gay_marriage,"


def blocks(root, language):
    text = "".join((root / f"docs/{page}.md").read_text("utf-8") for page in PAGES)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_commands_and_python_run(root, cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = write("data/poll.csv", "country,year,gay_marriage\n" + "Peru,2001,1\nPeru,2001,2\n" * 40)
    for study in ".", "my-study":
        surveytao.init(study, data=data)
        write(f"{study}/config/items.csv", ITEMS + "1..2")
    write("items_a.csv", ITEMS + "1..2")
    write("items_b.csv", ITEMS + "2..1")
    write("entered.csv", "country,year,item,percent\nPeru,2001,marry2,50")
    write("surveys_gm.csv", ITEMS + "1:2")
    write(
        "surveys_data.csv",
        "survey,country_var,year,archive,surv_program,file_id\npoll,Peru,2001,a,b,c",
    )
    (code,) = blocks(root, "python")
    exec(code, {})
    lines = [line for block in blocks(root, "sh") for line in block.splitlines()]
    for line in (line for line in lines if line.startswith("surveytao")):
        result = cli(*shlex.split(line.partition(" > ")[0], comments=True)[1:])
        if "--directory gay-rights" in line:  # the catalogue's files are not here
            assert "missing file" in result.stdout
        else:
            assert result.exit_code == 0, (line, result.output)
    assert pd.read_csv("check/comparison.csv")["status"].tolist() == ["agrees"]


@pytest.mark.parametrize(
    ("start", "model", "number"),
    [
        ("survey,path,", SurveyRow, 5),
        ("survey,item,", ItemRow, 4),
        ("survey,demographic,", DemographicRow, 1),
    ],
)
def test_the_sheets_load(root, write, start, model, number):
    sheets = [block for block in blocks(root, "csv") if block.startswith(start)]
    assert len(sheets) == number
    for text in sheets:
        for where, cells in read_cells(write("sheet.csv", text), model).items():
            needed = {"country": "Peru", "year": 2000} if "get_from" in text else {}
            model.parse(cells | needed, where)


def test_the_configs_load(root, write, tmp_path):
    for text in blocks(root, "yaml"):
        write("config/config.yaml", text)
        assert load_study(tmp_path).model_fields_set
