import logging

import pytest

from surveytao.study.console import trim

FAILED = "RuleException:\nCalledProcessError in file x:\nCommand 'y' {}"


def shown(message):
    record = trim(original := logging.LogRecord("", logging.ERROR, "", 0, message, None, None))
    return record and (original if record is True else record).getMessage()


@pytest.mark.parametrize("end", ["returned non-zero exit status 137.", "died with <SIGKILL: 9>."])
def test_a_job_that_could_not_say_why_it_ended_is_reported_in_full(end):
    assert shown(FAILED.format(end)) == FAILED.format(end)
    assert not shown(FAILED.format("returned non-zero exit status 1."))


def test_a_misspelt_target_gets_a_suggestion():
    message = "MissingRuleException:\nNo rule to produce harmonize (if you use input functions)."
    assert "Did you mean 'harmonise'?" in shown(message)
