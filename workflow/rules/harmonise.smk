HARMONISED_FILES = [COUNTS, RESPONDENTS]
HARMONISED_FILES += [HARMONISED / f"{name}.csv" for name in ["counts", "audit", "checks", "sources"]]


if plan.simulated:

    rule simulate:
        output:
            plan.simulated,
        params:
            code=digest_code("surveytao.example.simulation"),
        shell:
            "{STEP} simulate"


if plan.downloads:

    rule fetch:
        output:
            stamp("fetch", plan.downloads),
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
    shell:
        "{STEP} harmonise {threads} --stamp {output:q}"


# This rule runs nothing. It lets a user ask for a result by its file name.
rule harmonised_files:
    input:
        rules.harmonise.output,
        PENDING,
    output:
        HARMONISED_FILES,
