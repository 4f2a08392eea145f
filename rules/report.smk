# The log and the folder stand for the finished cases: one or the other changes whenever they do.
rule samples:
    input:
        lambda wildcards: wiring.unmeasured(wildcards.campaign),
        f"{CAMPAIGN}/attempts.jsonl",
        f"{CAMPAIGN}/cases",
    output:
        f"{CAMPAIGN}/samples.parquet",
    localrule: True
    shell:
        "{JOB} samples results/bench/{wildcards.campaign:q}"


rule judge_and_render:
    input:
        f"{CAMPAIGN}/samples.parquet",
    output:
        f"{CAMPAIGN}/campaign.json",
        f"{CAMPAIGN}/report.md",
        f"{CAMPAIGN}/report.html",
    localrule: True
    shell:
        "{JOB} report results/bench/{wildcards.campaign:q}"


# It has no inputs, so it can never ask for a case.
rule report:
    params:
        folder=lambda wildcards: wiring.reported_campaign(),
    localrule: True
    shell:
        "{JOB} derive {params.folder:q}"
