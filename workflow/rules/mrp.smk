rule mrp:
    input:
        stamps_of(jobs_of("publish_mrp", "plot_mrp")),


rule fit_mrp:
    input:
        inputs_of("fit_mrp"),
    output:
        STAMPS / "fit_mrp/{entry}/{run}",
    log:
        LOGS / "fit_mrp/{entry}/{run}.log",
    threads: lambda wildcards: plan.study.mrp[wildcards.entry].sampling.chains
    resources:
        mem_mb=growing(4000),
        runtime=growing(120),
    shell:
        ENTRY_JOB


rule publish_mrp:
    input:
        inputs_of("publish_mrp"),
    output:
        STAMPS / "publish_mrp/{entry}/{run}",
    log:
        LOGS / "publish_mrp/{entry}/{run}.log",
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(20),
    shell:
        ENTRY_JOB


rule plot_mrp:
    input:
        inputs_of("plot_mrp"),
    output:
        STAMPS / "plot_mrp/{entry}/{run}",
    log:
        LOGS / "plot_mrp/{entry}/{run}.log",
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(10),
    shell:
        ENTRY_JOB
