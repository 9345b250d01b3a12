rule sem:
    input:
        stamps_of(jobs_of("publish_sem")),


rule fit_sem:
    input:
        inputs_of("fit_sem"),
    output:
        STAMPS / "fit_sem/{entry}/{run}",
    log:
        LOGS / "fit_sem/{entry}/{run}.log",
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    shell:
        ENTRY_JOB


rule publish_sem:
    input:
        inputs_of("publish_sem"),
    output:
        STAMPS / "publish_sem/{entry}/{run}",
    log:
        LOGS / "publish_sem/{entry}/{run}.log",
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(5),
    shell:
        ENTRY_JOB
