"""Where a study keeps things, from its own folder, and where the package keeps what it ships."""

from pathlib import Path

RESULTS = Path("results")
SIMULATED = RESULTS / "simulated"
INGESTED = RESULTS / "ingested"
HARMONISED = RESULTS / "harmonised"
COUNTS = HARMONISED / "counts.parquet"
MRP = RESULTS / "mrp"
MRP_FOLDERS = "fits.json"  # in an entry's folder, the list of its fits' folders
NETWORK = RESULTS / "network"
OPINION = RESULTS / "opinion"
REPORT = RESULTS / "report.html"
REPORT_FILES = RESULTS / "report"
RESPONDENTS = RESULTS / "respondents.parquet"
SEM = RESULTS / "sem"
WORK = RESULTS / ".work"
FILES_READ = WORK / "files_read"  # a digest of the stamps of the files last harmonised
SOURCES = WORK / "surveys"

# Folders to search before downloading, beyond the config's, separated as in PATH.
LOCAL_VARIABLE = "SURVEYTAO_LOCAL"


def shipped(name: str) -> Path:
    """The workflow or config folder: in the package once installed, and else in the checkout."""
    package = Path(__file__).parents[1]
    installed = package / "shipped" / name
    return installed if installed.is_dir() else package.parents[1] / name
