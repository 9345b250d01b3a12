import re
import shlex
import subprocess
import sys

from surveytao.digests import digest_code
from surveytao.errors import SurveytaoError
from surveytao.study.layout import COUNTS, HARMONISED, MRP, MRP_FOLDERS, OPINION, RESPONDENTS, WORK
from surveytao.study.locks import claim_run
from surveytao.study.mrp_plan import mrp_folders
from surveytao.study.plan import Plan
from surveytao.study.stamps import PENDING, STAMPS, stamp, void_untracked

if config:
    sys.exit("Error: settings come from config/config.yaml alone, not from --config or --configfile.")
try:
    plan = Plan()
except SurveytaoError as error:
    sys.exit(f"Error: {error}")

if workflow.is_main_process and not workflow.output_settings.dryrun:
    if RUN_LOCK := claim_run():
        void_untracked()

    onstart:
        if not RUN_LOCK:
            sys.exit("Error: another run, update or archive is at work in this study.")


# Jobs use this interpreter, so the environment need not be activated. -P keeps the study's own
# files from shadowing modules.
quote = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
STEP = quote([sys.executable, "-P", "-m", "surveytao", "step"])


wildcard_constraints:
    name="|".join(map(re.escape, plan.study.opinion)) or "(?!)",
    digest="[0-9a-f]+",


def growing(amount):
    """Memory or minutes for a cluster. With --retries, each attempt asks for twice as much."""
    return lambda wildcards, attempt: amount * 2 ** (attempt - 1)


def wait_for_harmonising():
    if plan.surveys:
        checkpoints.harmonise.get()


def current_posterior(wildcards):
    wait_for_harmonising()
    return plan.fit_folder(wildcards.name) / "posterior.nc"


def published(wildcards):
    # Without waiting for the checkpoint, Snakemake would redraw figures after every harmonising.
    wait_for_harmonising()
    return STAMPS / "publish" / wildcards.name
