from types import SimpleNamespace

from surveytao.study.layout import NETWORK, RESULTS
from surveytao.study.network_plan import network_digest, written_files

NETWORKS = plan.study.network
NETWORK_STAMPS = [stamp(f"network/{entry}", written_files(entry)) for entry in NETWORKS]


def network_inputs(wildcards):
    settings = NETWORKS[wildcards.entry]
    fit = settings.choose_fit(list(plan.study.opinion))
    stamps = [published(SimpleNamespace(name=fit))] if fit else []
    return stamps + [path for path in settings.files if path.is_relative_to(RESULTS)]


if NETWORKS:
    try:
        NETWORK_DIGESTS = {entry: network_digest(plan.study, entry) for entry in NETWORKS}
    except SurveytaoError as error:
        sys.exit(f"Error: {error}")

    rule analyse_network:
        input:
            network_inputs,
        output:
            STAMPS / "network/{entry}",
        wildcard_constraints:
            entry="|".join(map(re.escape, NETWORKS)),
        params:
            digest=lambda wildcards: NETWORK_DIGESTS[wildcards.entry],
        threads: lambda wildcards: NETWORKS[wildcards.entry].chains
        resources:
            mem_mb=growing(4000),
            runtime=growing(60),
        shell:
            "{STEP} analyse_network {wildcards.entry:q} {threads} --stamp {output:q}"

    # This rule runs nothing. It lets a user ask for a result by its file name.
    rule network_files:
        input:
            rules.analyse_network.output,
            PENDING,
        output:
            NETWORK / "{entry}/{file}",
        wildcard_constraints:
            entry="|".join(map(re.escape, NETWORKS)),
            file=r"\w+\.(?:csv|json|png|pdf|graphml)",


rule network:
    input:
        NETWORK_STAMPS,
