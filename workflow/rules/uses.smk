from types import SimpleNamespace

from surveytao.digests import digest_file, digest_value
from surveytao.study.layout import RESULTS

USES = plan.study.uses
USE_STAMPS = [
    stamp(
        f"analyse/{entry}",
        [
            RESULTS / entry / f"{stem}.{kind}"
            for stem in settings.results
            for kind in ["csv", "png", "pdf"]
        ],
    )
    for entry, settings in USES.items()
]


rule uses:
    input:
        USE_STAMPS,


def is_generated(path):
    return path.is_relative_to(RESULTS)


def analysis_inputs(wildcards):
    """A user's own table counts by its digest, whatever its date."""
    settings = USES[wildcards.entry]
    fits = settings.choose_fits(list(plan.study.opinion))
    stamps = [published(SimpleNamespace(name=name)) for name in fits]
    return stamps + [path for path in settings.files if is_generated(path)]


def analysis_digest(entry):
    settings = USES[entry]
    tables = [path for path in settings.files if not is_generated(path)]
    for path in tables:
        if not path.is_file():
            sys.exit(f"Error: config/config.yaml: {entry.replace('/', '.')}: there is no file {path}.")
    choices = plan.study.model_dump(include={"countries", "simulate"})
    code = digest_code("surveytao.opinion.uses.api")
    return digest_value([settings.model_dump(mode="json"), choices, [*map(digest_file, tables)], code])


if USES:
    USE_DIGESTS = {entry: analysis_digest(entry) for entry in USES}

    rule analyse:
        input:
            analysis_inputs,
        output:
            STAMPS / "analyse/{entry}",
        wildcard_constraints:
            entry="|".join(map(re.escape, USES)),
        params:
            digest=lambda wildcards: USE_DIGESTS[wildcards.entry],
        threads: 1
        resources:
            mem_mb=growing(4000),
            runtime=growing(20),
        shell:
            "{STEP} analyse {wildcards.entry:q} --stamp {output:q}"

    # This rule runs nothing. It lets a user ask for a result by its file name.
    rule analysis_files:
        input:
            rules.analyse.output,
            PENDING,
        output:
            RESULTS / "{entry}/{file}",
        wildcard_constraints:
            entry="|".join(map(re.escape, USES)),
            file=r"\w+\.(?:csv|json|png|pdf)",
