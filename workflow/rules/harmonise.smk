HARMONISED_FILES = [COUNTS, RESPONDENTS]
HARMONISED_FILES += [HARMONISED / f"{name}.csv" for name in ["counts", "audit", "checks", "sources"]]


if plan.simulated:

    rule simulate:
        output:
            plan.simulated,
        params:
            code=digest_code("surveytao.example.simulation"),
        threads: 1
        resources:
            mem_mb=growing(1000),
            runtime=growing(10),
        shell:
            "{STEP} simulate"


if plan.downloads:

    rule fetch:
        output:
            stamp("fetch", plan.downloads),
        localrule: True  # a cluster's nodes may have no network
        threads: 1
        resources:
            mem_mb=growing(1000),
            runtime=growing(240),
        shell:
            "{STEP} fetch --stamp {output:q}"


checkpoint harmonise:
    input:
        plan.simulated,
        rules.fetch.output if plan.downloads else [],
    output:
        stamp("harmonise", HARMONISED_FILES, plan.is_harmonised()),
    params:
        sources=plan.harmonising_digest(),
    threads: workflow.cores
    resources:
        mem_mb=growing(8000),
        runtime=growing(60),
    shell:
        "{STEP} harmonise {threads} --stamp {output:q}"


# This rule runs nothing. It lets a user ask for a result by its file name.
rule harmonised_files:
    input:
        rules.harmonise.output,
        PENDING,
    output:
        HARMONISED_FILES,
