import pandas as pd
import pytest

from surveytao.tables.survey_files import ReadOptions, read_dictionary, read_survey


@pytest.fixture
def read():
    """Read the named variables, or else all of them."""

    def read(path, *names, also=None, **settings):
        options = ReadOptions(**settings)
        names = names or [variable.name for variable in read_dictionary(path, options)]
        return read_survey(path, names, options, also)

    return read


@pytest.fixture
def cells():
    """A table as lists, with None for NaN and NaT."""

    def cells(data):
        return {k: [None if pd.isna(v) else v for v in column] for k, column in data.table.items()}

    return cells
