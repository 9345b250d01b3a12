import numpy as np
import pytest

from surveytao.errors import InputError
from surveytao.sem.api import fit_sem
from surveytao.sem.model.syntax import parse_model, read_model
from tests.sem.simulated_surveys import simulate_countries

DATA = simulate_countries(2, 200, 1, 5)


def spelt(syntax):
    return [(term.lhs, term.op, term.rhs, term.modifiers) for term in syntax.terms]


@pytest.mark.parametrize(
    "text",
    [
        "f =~ q1 +  # the marker\n  a*q2\nq1 ~ 1",
        "f = ~ q1\n + 'a' * q2; q1~1",
        'f =~\n q1 + label("a")*q2 ! a comment\r\n\r\nq1 ~ 1',
        "model <- '\nf =~ q1 + a*q2\nq1 ~ 1'\n",
        "f =~ `q1` + q2\nf =~ a*q2\nq1 ~ 1",
    ],
)
def test_ways_of_writing_one_model(text):
    assert spelt(parse_model(text)) == spelt(parse_model("f =~ q1 + a*q2\nq1 ~ 1"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_editors_save_it(write, encoding):
    path = write("model.txt", "# confiança\r\nf =~ q1 + q2\r\n", encoding)
    assert spelt(read_model(path)) == [("f", "=~", "q1", []), ("f", "=~", "q2", [])]


def test_modifiers():
    terms = parse_model("f =~ -1*a + (1/4)*b + c(x, 2)*c + 0.5?d + start(1e-1)*e; f ~ 0").terms
    assert [term.modifiers for term in terms] == [
        [("value", (-1,))],
        [("value", (0.25,))],
        [("value", ("x", 2))],
        [("start", (0.5,))],
        [("start", (0.1,))],
        [("value", (0,))],
    ]


def test_modifiers_that_r_would_work_out():
    written = "f =~ 1/4*a + sqrt(4)*b + rep('k', 2)*c + c(0, rep(k, 2))*d + 2^-1*e; a ~ ~ b"
    plain = "f =~ 0.25*a + 2*b + c(k, k)*c + c(0, k, k)*d + 0.5*e; a ~~ b"
    assert spelt(parse_model(written)) == spelt(parse_model(plain))


def test_an_interaction_is_the_product_of_its_columns():
    data = DATA.assign(q3=DATA.q3.mask(DATA.index < 9))
    ours = fit_sem("q1 ~ q2 + k*q2:q3", data).parameters
    theirs = fit_sem("q1 ~ q2 + k*both", data.assign(both=data.q2 * data.q3)).parameters
    assert ours.rhs[1] == "q2:q3"
    np.testing.assert_allclose(ours[["est", "se"]], theirs[["est", "se"]])


def test_arithmetic_has_the_usual_precedence():
    formula = parse_model("y ~ a*x\nd := -a^2 + 2^-1 * (a - 1 - 1) / sqrt(4) + exp(0)").formulas[0]
    assert formula.expression.at({"a": np.float64(3)}) == -9 + 0.25 + 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("g =~ q4 q5", "expected '\\+' or the end of the line and found 'q5'"),
        ("g =~ q4 +", "expected a variable's name and found nothing"),
        ("g q4", "expected an operator"),
        ("g <~ q4; g ~ f", "g is a weighted sum"),
        ("q4 ~ f:q5", "interactions of factors"),
        ("q4 ~ q5:nope", "nope is no factor and no column"),
        ("g =~ 0", "give a phantom factor any item"),
        ("q4 ~ rep(a, b)*q5", "expected the number of times"),
        ("q4 ~ rep(rep(1, 999), 999)*q5", "a modifier may have 1,000 values"),
        ("q4 ~ 1/0*q5", "a fixed value must be a finite number"),
        ("q4 ~ q4", "q4 is on both sides"),
        ("q4 | cut", "thresholds are named"),
        ("level: 3", "a level is 1"),
        ("q4 ~ c(1, 2)*q5", "q4 ~ q5 has 2 values, and no group column"),
        ("d := 2 * missing", "no parameter has the label 'missing'"),
        ("d := print(1)", "there is no function 'print'"),
        ("q4 ~ open('x')*q5", "there is no modifier open"),
        ("d := " + "(" * 99, "the expression is nested too deeply"),
        ("q4 ~ q55", "q55 is no factor and no column"),
        ("q4 ~ Q1", "Q1 is also spelt q1"),
    ],
)
def test_errors_name_the_line(line, cause):
    with pytest.raises(InputError, match=f"the model, line 3: {cause}"):
        fit_sem(f"f =~ q1 + q2 + q3\n\n{line}", DATA)


def test_labels_equalities_and_lavaans_own_names_agree():
    models = (
        "f =~ q1 + a*q2 + a*q3 + q4",
        "f =~ q1 + a*q2 + b*q3 + q4; a == b",
        "f =~ q1 + a*q2 + b*q3 + q4; 2 * (a - b) == 0",
        "f =~ q1 + q2 + equal('f =~ q2')*q3 + q4",
        "f =~ q1 + q2 + q3 + q4; .p2. == .p3.",
    )
    first, *rest = (fit_sem(model, DATA) for model in models)
    assert first.fit["df"] == 3
    for other in rest:
        assert other.fit["df"] == 3
        np.testing.assert_allclose(
            other.parameters[["est", "se"]], first.parameters[["est", "se"]], atol=1e-6
        )


def test_group_blocks_go_by_name():
    model = "group: C2\nf =~ q1 + q2 + q3 + q4\ngroup: C1\nf =~ q1 + q2 + q3"
    result = fit_sem(model, DATA, group="country")
    alone = fit_sem("f =~ q1 + q2 + q3 + q4", DATA.query("country == 'C2'"))
    assert (result.fit["df"], result.fit["chisq"]) == (2, pytest.approx(alone.fit["chisq"]))
