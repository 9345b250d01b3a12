import shlex
import subprocess
import sys

from surveytao.config.base import NAME_PATTERN
from surveytao.digests import digest_code
from surveytao.errors import SurveytaoError
from surveytao.study.layout import HARMONISED, OPINION, WORK
from surveytao.study.plan import Plan

if config:
    sys.exit("Error: settings come from config/config.yaml alone, not from --config or --configfile.")
try:
    plan = Plan()
except SurveytaoError as error:
    sys.exit(f"Error: {error}")

# Jobs use this interpreter, so the environment need not be activated. -P keeps the study's own
# files from shadowing modules.
quote = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
STEP = quote([sys.executable, "-P", "-m", "surveytao", "step"])


wildcard_constraints:
    name=NAME_PATTERN,
    digest="[0-9a-f]+",


def kept(*paths):
    """Outputs that a failed job leaves as they were. Snakemake would otherwise delete them first."""
    return [update(str(path)) for path in paths]


def current_posterior(wildcards):
    counts = checkpoints.harmonise.get().output[0]
    return plan.fit_folder(wildcards.name, Path(counts)) / "posterior.nc"
