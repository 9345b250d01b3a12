rule opinion:
    input:
        stamps_of(jobs_of("publish", "plot", "crossvalidate")),


rule fit:
    input:
        inputs_of("fit"),
    output:
        STAMPS / "fit/{entry}/{run}",
    log:
        LOGS / "fit/{entry}/{run}.log",
    threads: lambda wildcards: plan.study.opinion[wildcards.entry].sampling.chains
    resources:
        mem_mb=growing(8000),
        runtime=growing(240),
    shell:
        ENTRY_JOB


rule publish:
    input:
        inputs_of("publish"),
    output:
        STAMPS / "publish/{entry}/{run}",
    log:
        LOGS / "publish/{entry}/{run}.log",
    threads: 1
    resources:
        mem_mb=growing(6000),
        runtime=growing(20),
    shell:
        ENTRY_JOB


rule plot:
    input:
        inputs_of("plot"),
    output:
        STAMPS / "plot/{entry}/{run}",
    log:
        LOGS / "plot/{entry}/{run}.log",
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    shell:
        ENTRY_JOB


rule crossvalidate:
    input:
        inputs_of("crossvalidate"),
    output:
        STAMPS / "crossvalidate/{entry}/{run}",
    log:
        LOGS / "crossvalidate/{entry}/{run}.log",
    threads: workflow.cores
    resources:
        mem_mb=growing(8000),
        runtime=growing(480),
    shell:
        ENTRY_JOB
