import pytest
from hypothesis import given
from hypothesis import strategies as st

from surveytao.errors import InputError
from surveytao.formula.syntax import Call, Literal, Name, parse_formula
from surveytao.formula.terms import expand


def terms(text):
    formula = parse_formula(text)
    found, intercept = expand(formula, formula.right)
    return [":".join(map(str, term)) for term in found], intercept is not False


# R 4.5.3: terms(FORMULA, keep.order = TRUE)
@pytest.mark.parametrize(
    ("text", "labels", "intercept"),
    [
        ("y ~ a * b", ["a", "b", "a:b"], True),
        ("y ~ a*b*c - a:b:c", ["a", "b", "a:b", "c", "a:c", "b:c"], True),
        ("y ~ (a + b):c + c:a", ["a:c", "b:c"], True),
        ("y ~ a/b/c", ["a", "a:b", "a:b:c"], True),
        ("y ~ -1 + a + a", ["a"], False),
        ("y ~ 0 + a + 1", ["a"], True),
        ("y ~ a - 1", ["a"], False),
        ("y ~ `gdp (US$)` + log(x+1)", ["`gdp (US$)`", "log(x + 1)"], True),
        ("y ~ a + b:c + (1 + x | g/h) + rw(year)", ["a", "b:c", "1 + x | g/h", "rw(year)"], True),
    ],
)
def test_terms_expand_as_in_r(text, labels, intercept):
    assert terms(text) == (labels, intercept)


def test_calls_keep_their_literal_arguments():
    formula = parse_formula("edges + nodematch('sex', diff = TRUE) + gwesp(.25, fixed=TRUE)")
    edges, match, shared = (term[0] for term in expand(formula, formula.right).terms)
    assert (formula.left, edges) == (None, Name("edges"))
    assert match == Call("nodematch", (Literal("sex"),), (("diff", Literal(True)),))
    bound = formula.bind(shared, ["fixed", "decay"])
    assert (bound["decay"].value, bound["fixed"].value) == (0.25, True)


@pytest.mark.parametrize(
    ("text", "under_caret", "message"),
    [
        ("y ~ a + * b", "* b", "a term should come here"),
        ("y ~ a b", "b", "an operator"),
        ("y ~ log(a", "", "a comma or )"),
        ("y ~ `a b", "`a b", "is not closed"),
        ("y ~ a$b", "$b", "backticks"),
        ("y ~ a ~ b", "~ b", "an operator"),
        ("y ~ a + x^2", "^2", "I(x^2)"),
        ("y ~ 2 * a", "2 * a", "a term must be"),
        ("", "", "not the end"),
    ],
)
def test_a_fault_is_pointed_at(text, under_caret, message):
    with pytest.raises(InputError) as error:
        terms(text)
    cause, excerpt, caret = str(error.value).split("\n")
    assert message in cause
    assert excerpt[caret.index("^") :] == under_caret


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a" * 10_001, "characters"),
        ("(" * 100 + "a" + ")" * 100, "nested"),
        ("+".join("a" * 300), "at most 500"),
        ("*".join("abcdefghijklmnopqrstuvwxyz"), "more than 500 terms"),
    ],
)
def test_size_is_limited(text, message):
    with pytest.raises(InputError, match=message):
        terms(text)


def test_the_longest_formula_does_not_overflow_the_stack():
    total = "+".join(f"x{k}" for k in range(248))
    assert len(terms(total)[0]) == 248
    assert terms(f"I({total})")[0][0].endswith("x247)")


@given(st.lists(st.sampled_from([*"ab10+-*:/^|(),=", "f(", "`a b`", "'s'"]), max_size=8))
def test_any_text_is_refused_or_spelt_back_the_same(words):
    try:
        node = parse_formula(" ".join(words)).right
    except InputError:
        return
    assert parse_formula(str(node)).right == node


def test_an_argument_may_be_a_formula_only_where_the_model_allows():
    text = "Form(~edges + nodecov(attr = ~log(x)))"
    assert str(parse_formula(text, is_nested=True).right) == text
    with pytest.raises(InputError, match="a term should come here"):
        parse_formula(text)
