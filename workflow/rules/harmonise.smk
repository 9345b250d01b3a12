if plan.simulated:

    rule simulate:
        output:
            plan.simulated,
        params:
            code=digest_code("surveytao.example.simulation"),
        shell:
            "{STEP} simulate"


# Downloads are not declared as outputs: Snakemake deletes outputs, and raw files must stay whole.
rule fetch:
    output:
        touch(WORK / "fetched" / "{digest}"),
    shell:
        "{STEP} fetch"


checkpoint harmonise:
    input:
        plan.simulated,
        plan.fetch_markers(),
    output:
        kept(*(HARMONISED / name for name in ("counts.csv", "counts.parquet", "audit.csv"))),
    params:
        sources=plan.harmonising_digest(),
    threads: workflow.cores
    shell:
        "{STEP} harmonise {threads}"
