rule report:
    input:
        inputs_of("report"),
    output:
        stamps.stamp(plan.jobs["report"]),
    log:
        stamps.log(plan.jobs["report"]),
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    shell:
        STUDY_JOB
