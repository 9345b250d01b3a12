rule network:
    input:
        stamps_of(jobs_of("analyse_network")),


rule analyse_network:
    input:
        inputs_of("analyse_network"),
    output:
        STAMPS / "analyse_network/{entry}/{run}",
    log:
        LOGS / "analyse_network/{entry}/{run}.log",
    threads: lambda wildcards: plan.study.network[wildcards.entry].chains
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    shell:
        ENTRY_JOB
