rule uses:
    input:
        stamps_of(jobs_of("analyse")),


rule analyse:
    input:
        inputs_of("analyse"),
    output:
        STAMPS / "analyse/{entry}/{run}",
    log:
        LOGS / "analyse/{entry}/{run}.log",
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(20),
    shell:
        ENTRY_JOB
