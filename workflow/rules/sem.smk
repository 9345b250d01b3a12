from surveytao.study.layout import SEM
from surveytao.study.sem_plan import sem_files, sem_folder, sem_job

try:
    SEM_JOBS = {entry: sem_job(plan.study, plan.surveys, entry) for entry in plan.study.measurements}
except SurveytaoError as error:
    sys.exit(f"Error: {error}")
SEM_ENTRY = "|".join(map(re.escape, SEM_JOBS)) or "(?!)"


def current_sem(wildcards):
    wait_for_harmonising()
    return sem_folder(plan.study, SEM_JOBS[wildcards.entry], wildcards.entry) / "files.json"


rule sem:
    input:
        [stamp(f"publish_sem/{entry}", sem_files(entry)) for entry in SEM_JOBS],


# As with opinion models, the digest is the only reason to run again.
rule fit_sem:
    output:
        WORK / "sem/{entry}/{digest}/files.json",
    wildcard_constraints:
        entry=SEM_ENTRY,
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    shell:
        "{STEP} fit_sem {wildcards.entry:q} {output:q}"


rule publish_sem:
    input:
        current_sem,
    output:
        STAMPS / "publish_sem/{entry}",
    wildcard_constraints:
        entry=SEM_ENTRY,
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(5),
    shell:
        "{STEP} publish_sem {wildcards.entry:q} {input:q} --stamp {output:q}"


# This rule runs nothing. It lets a user ask for a result by its file name.
rule sem_results:
    input:
        rules.publish_sem.output,
        PENDING,
    output:
        SEM / "{entry}/{file}",
    wildcard_constraints:
        entry=SEM_ENTRY,
        file=r"\w+\.(?:csv|json|txt|png|pdf)",
