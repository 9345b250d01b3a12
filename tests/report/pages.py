"""Read a report as its recipient could."""

import base64
import html
import re

import pandas as pd


def words(page):
    """The visible text."""
    page = re.sub(r"<(script|style|svg)\b.*?</\1>", "", page, flags=re.DOTALL)
    text = html.unescape(re.sub(r"<[^>]*>", " ", page))
    return " ".join(re.sub("[\u2068\u2069]", "", text).split())


def checks(page):
    """The summary's status for each title."""
    pattern = r'<li class="(\w+)"><span class="mark">.*?<a [^>]*>(.*?)</a>'
    return {title: status for status, title in re.findall(pattern, page, re.DOTALL)[::-1]}


def everything(study):
    """The page, all that is encoded in it, and the files beside it."""
    page = (study / "results/report.html").read_bytes()
    encoded = map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", page))
    files = (path.read_bytes() for path in (study / "results/report").iterdir())
    return b"\n".join([page, *encoded, *files]).decode(errors="replace")


def table(study, name):
    return pd.read_csv(study / f"results/report/{name}.csv")
