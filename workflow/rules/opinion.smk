TABLES = ["estimates.csv", "items.csv", "item_bias.csv", "parameters.csv", "draws.parquet"]
FIGURES = expand("{figure}.{kind}", figure=["time_series", "latest_scores", "traces"], kind=["png", "pdf"])


# The digest covers the counts, settings and code, so the rule has no other reason to run again.
# It succeeds even if the chains have not converged, so that their draws are not thrown away.
rule fit:
    input:
        ancient(HARMONISED / "counts.parquet"),
    output:
        WORK / "opinion/{name}/{digest}/posterior.nc",
    threads: lambda wildcards: plan.study.opinion[wildcards.name].sampling.chains
    shell:
        "{STEP} fit {wildcards.name:q} {input:q} {output:q} {threads}"


rule publish:
    input:
        current_posterior,
    output:
        kept(*(OPINION / "{name}" / table for table in TABLES)),
    params:
        code=digest_code("surveytao.opinion.results"),
    shell:
        "{STEP} publish {wildcards.name:q} {input:q}"


rule plot:
    input:
        OPINION / "{name}/estimates.csv",
    output:
        kept(*(OPINION / "{name}" / figure for figure in FIGURES)),
    params:
        code=digest_code("surveytao.opinion.plots"),
        heading=[plan.study.title, plan.study.simulate, len(plan.study.opinion) > 1],
    shell:
        "{STEP} plot {wildcards.name:q}"


rule opinion:
    input:
        [OPINION / name / file for name in plan.study.opinion for file in TABLES + FIGURES],
