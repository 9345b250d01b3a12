from surveytao.study.layout import REPORT
from surveytao.study.report_plan import report_digest, report_files


rule report:
    input:
        rules.harmonise.output if plan.surveys else [],
        rules.mrp.input,
        rules.opinion.input,
        USE_STAMPS,
        rules.sem.input,
        rules.network.input,
    output:
        stamp("report", report_files()),
    params:
        digest=report_digest(plan.study, plan.surveys),
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    shell:
        "{STEP} report --stamp {output:q}"


# This rule runs nothing. It lets a user ask for a result by its file name.
rule report_page:
    input:
        rules.report.output,
        PENDING,
    output:
        REPORT,
