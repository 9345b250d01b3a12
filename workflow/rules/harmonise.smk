HARMONISED_FILES = [COUNTS, HARMONISED / "counts.csv", HARMONISED / "audit.csv"]


if plan.simulated:

    rule simulate:
        output:
            plan.simulated,
        params:
            code=digest_code("surveytao.example.simulation"),
        shell:
            "{STEP} simulate"


rule fetch:
    output:
        touch(stamp("fetch", plan.downloads)),
    shell:
        "{STEP} fetch"


checkpoint harmonise:
    input:
        plan.simulated,
        rules.fetch.output if plan.downloads else [],
    output:
        touch(stamp("harmonise", HARMONISED_FILES)),
    params:
        sources=plan.harmonising_digest(),
    threads: workflow.cores
    shell:
        "{STEP} harmonise {threads}"


# This rule runs nothing. It lets a user ask for a result by its file name.
rule harmonised_files:
    input:
        rules.harmonise.output,
    output:
        HARMONISED_FILES,
