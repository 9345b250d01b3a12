if "simulate" in plan.jobs:

    rule simulate:
        input:
            inputs_of("simulate"),
        output:
            stamps.stamp(plan.jobs["simulate"]),
        log:
            stamps.log(plan.jobs["simulate"]),
        threads: 1
        resources:
            mem_mb=growing(1000),
            runtime=growing(10),
        shell:
            STUDY_JOB


if "fetch" in plan.jobs:

    rule fetch:
        input:
            inputs_of("fetch"),
        output:
            stamps.stamp(plan.jobs["fetch"]),
        log:
            stamps.log(plan.jobs["fetch"]),
        localrule: True  # a cluster's nodes may have no network
        threads: 1
        resources:
            mem_mb=growing(1000),
            runtime=growing(240),
        shell:
            STUDY_JOB


if "harmonise" in plan.jobs:

    checkpoint harmonise:
        input:
            inputs_of("harmonise"),
        output:
            stamps.stamp(plan.jobs["harmonise"]),
        log:
            stamps.log(plan.jobs["harmonise"]),
        threads: workflow.cores
        resources:
            mem_mb=growing(8000),
            runtime=growing(60),
        shell:
            STUDY_JOB
