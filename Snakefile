# finazsm's workflow. docs/architecture.md explains it.
#
#   snakemake campaign_smoke | campaign_standard | campaign_full | campaign_wp08b | report
#     --config campaign=new|<id> data=DIR quiet=warn|enforce time_limit=20m

from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/prepare.smk"
include: "rules/measure.smk"
include: "rules/report.smk"


for plan in ("smoke", "standard", "full", "wp08b"):

    rule:
        name:
            f"campaign_{plan}"
        default_target: plan == "smoke"
        localrule: True
        input:
            lambda wildcards, plan=plan: campaigns.target_files(plan),


# Any plan or campaign: --config plan=mine.json, or campaign=<id>.
rule campaign:
    localrule: True
    input:
        lambda wildcards: campaigns.target_files(None),
