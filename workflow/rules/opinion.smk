TABLES = ["estimates.csv", "items.csv", "item_bias.csv", "parameters.csv", "draws.parquet"]
TABLES += ["posterior.nc", "diagnostics.json", "diagnostics.csv", "export/opinion.rda", "export/opinion.dta"]
FIGURES = expand("{stem}.{kind}", stem=["time_series", "latest_scores", "traces"], kind=["png", "pdf"])
SCORES = ["crossvalidation.json", "crossvalidation.csv", "crossvalidation_folds.csv"]


rule opinion:
    input:
        [
            stamp(f"{job}/{name}", [OPINION / name / file for file in files])
            for name in plan.study.opinion
            for job, files in [("publish", TABLES), ("plot", FIGURES)]
        ],
        [
            stamp(f"crossvalidate/{name}", [OPINION / name / file for file in SCORES])
            for name, settings in plan.study.opinion.items()
            if settings.crossvalidate
        ],


# The digest covers the counts, settings and code, so the rule has no other reason to run again.
# It succeeds even if the chains have not converged, so that their draws are not thrown away.
rule fit:
    input:
        lambda wildcards: [ancient(each / "posteriors.json") for each in plan.adjustments(wildcards.name)],
    output:
        WORK / "opinion/{name}/{digest}/posterior.nc",
    threads: lambda wildcards: plan.study.opinion[wildcards.name].sampling.chains
    resources:
        mem_mb=growing(8000),
        runtime=growing(240),
    shell:
        "{STEP} fit {wildcards.name:q} {output:q} {threads}"


rule publish:
    input:
        current_posterior,
    output:
        STAMPS / "publish/{name}",
    params:
        code=digest_code("surveytao.opinion.results", "surveytao.opinion.uses.exporting"),
    threads: 1
    resources:
        mem_mb=growing(6000),
        runtime=growing(20),
    shell:
        "{STEP} publish {wildcards.name:q} {input:q} --stamp {output:q}"


rule plot:
    input:
        published,
    output:
        STAMPS / "plot/{name}",
    params:
        code=digest_code("surveytao.opinion.adequacy_plots"),
        heading=[plan.study.title, plan.study.simulate, len(plan.study.opinion) > 1],
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    shell:
        "{STEP} plot {wildcards.name:q} --stamp {output:q}"


# The posterior stands for the data, settings and code that the folds share with the fit.
rule crossvalidate:
    input:
        current_posterior,
    output:
        STAMPS / "crossvalidate/{name}",
    params:
        scheme=lambda wildcards: repr(plan.study.opinion[wildcards.name].crossvalidate),
        code=lambda wildcards: digest_code("surveytao.opinion.crossvalidation"),
    threads: workflow.cores
    resources:
        mem_mb=growing(8000),
        runtime=growing(480),
    shell:
        "{STEP} crossvalidate {wildcards.name:q} {threads} --stamp {output:q}"


# This rule runs nothing. It lets a user ask for a result by its file name.
rule opinion_files:
    input:
        published,
        rules.plot.output,
        PENDING,
    output:
        [OPINION / "{name}" / file for file in TABLES + FIGURES],
