def mrp_stamps(entry):
    """An entry that adjusts surveys has a folder for each of their items, and lists them."""
    out = MRP / entry
    folders = mrp_folders(entry)
    tables = [out / MRP_FOLDERS, *(out / file for file in mrp_tables(entry))]
    tables += [folder / file for folder in folders for file in MRP_TABLES]
    figures = [folder / file for folder in folders for file in MRP_FIGURES]
    return [stamp(f"publish_mrp/{entry}", tables), stamp(f"plot_mrp/{entry}", figures)]


def mrp_tables(entry):
    return ["estimates.csv", "counts.csv"] * plan.study.mrp[entry].adjusts


def current_mrp_posteriors(wildcards):
    wait_for_harmonising()
    try:
        return plan.mrp_fits(wildcards.entry)[1] / "posteriors.json"
    except SurveytaoError as error:
        sys.exit(f"Error: {error}")


def published_mrp(wildcards):
    wait_for_harmonising()
    return STAMPS / "publish_mrp" / wildcards.entry


MRP_TABLES = ["estimates.csv", "effects.csv", "parameters.csv", "draws.parquet", "posterior.nc"]
MRP_TABLES += ["diagnostics.json", "diagnostics.csv"]
MRP_FIGURES = ["estimates.png", "estimates.pdf"]
MRP_ENTRY = "|".join(map(re.escape, plan.study.mrp)) or "(?!)"


rule mrp:
    input:
        [mrp_stamps(entry) for entry in plan.study.mrp],


# As with opinion models, the digest is the only reason to run again, and the gate comes after.
# Opinion models are named by this digest too: Snakemake can skip a checkpoint that follows another.
rule fit_mrp:
    output:
        WORK / "mrp/{entry}/{digest}/posteriors.json",
    wildcard_constraints:
        entry=MRP_ENTRY,
    threads: lambda wildcards: plan.study.mrp[wildcards.entry].sampling.chains
    resources:
        mem_mb=growing(4000),
        runtime=growing(120),
    shell:
        "{STEP} fit_mrp {wildcards.entry:q} {output:q} {threads}"


rule publish_mrp:
    input:
        current_mrp_posteriors,
    output:
        STAMPS / "publish_mrp/{entry}",
    wildcard_constraints:
        entry=MRP_ENTRY,
    params:
        code=digest_code("surveytao.mrp.results"),
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(20),
    shell:
        "{STEP} publish_mrp {wildcards.entry:q} {input:q} --stamp {output:q}"


rule plot_mrp:
    input:
        published_mrp,
    output:
        STAMPS / "plot_mrp/{entry}",
    wildcard_constraints:
        entry=MRP_ENTRY,
    params:
        code=digest_code("surveytao.mrp.plots"),
        heading=[plan.study.title, plan.study.simulate],
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(10),
    shell:
        "{STEP} plot_mrp {wildcards.entry:q} --stamp {output:q}"


# This rule runs nothing. It lets a user ask for a result by its file name.
rule mrp_files:
    input:
        published_mrp,
        rules.plot_mrp.output,
        PENDING,
    output:
        MRP / "{entry}/{file}",
    wildcard_constraints:
        entry=MRP_ENTRY,
        file=r".+\.(?:csv|json|parquet|nc|png|pdf)",
