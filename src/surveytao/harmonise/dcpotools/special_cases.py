"""What DCPOtools' dcpo_setup.R does to named surveys, and its tables do not say."""

from surveytao.harmonise.dcpotools.entries import Cells

_URBAN = "DCPOtools leaves out the mostly urban samples."
_FILTERED = "The exclusion is DCPOtools'."
_PEW_2002 = (
    "Angola; Bolivia; Brazil; China; Egypt; Guatemala; Honduras; India; Indonesia; Ivory Coast; "
    "Mali; Pakistan; Senegal; Venezuela; Vietnam"
)
_BY_RESPONDENT = {"year_rule": "respondent"}
_ESS = {"year_column": "inwyys", "notes": "DCPOtools reads inwyys, whatever its catalogue says."}
_SEVERAL_ELECTIONS = _BY_RESPONDENT | {
    "notes": "DCPOtools pools a country's elections in their mean year; here they stay apart."
}

CELLS: dict[str, Cells] = {
    "pew2002": {"exclude": _PEW_2002, "notes": _URBAN},
    "pew2005_6": {"exclude": "Morocco; Pakistan", "notes": _URBAN},
    "pew2005_11": {"exclude": "China; India", "notes": _URBAN},
    "wvs4_swe": {"exclude": "country != Sweden", "notes": _FILTERED},
    "wvs6_bahrain": {"exclude": "country != Bahrain", "notes": _FILTERED},
    "tcmeg2004": {"exclude": "msurvey != 2", "notes": _FILTERED},
    "cdcee": _BY_RESPONDENT | {"exclude": "v3 = 16", "notes": _FILTERED},
    "neb_combo": {"notes": "DCPOtools rounds fractional years down; here one stops the run."},
    "wrp19_21": _BY_RESPONDENT,
    # Cumulative by its name, but it has one sample for each country.
    "cid_combo": {"year_rule": "mean"},
    **{f"ess{number}": _ESS for number in range(3, 10)},
    **{f"cses{number}": _SEVERAL_ELECTIONS for number in range(1, 6)},
}

REFUSALS = {
    "ess_combo": "its years are split between inwyr and inwyys. Use the files of single rounds",
    "ndb_combo": "its year variable holds wave numbers, which only DCPOtools' code turns to years",
}

# countrycode, on which DCPOtools relies, reads West Germany as Germany.
ALIASES = {"West Germany": "Germany"}
