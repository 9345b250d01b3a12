"""The workflow's job for the report."""

from surveytao.study.layout import RESULTS
from surveytao.study.plan import Plan


def report() -> None:
    from surveytao.report.page import write_report

    plan = Plan()
    write_report(plan.study, plan.surveys, RESULTS)
