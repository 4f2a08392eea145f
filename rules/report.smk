# The log and the folder stand for the finished cases: one or the other changes whenever they do.
rule samples:
    input:
        unmeasured=lambda wildcards: campaigns.unmeasured(wildcards.campaign),
        attempts=f"{CAMPAIGN}/attempts.jsonl",
        cases=f"{CAMPAIGN}/cases",
    output:
        samples=f"{CAMPAIGN}/samples.parquet",
    localrule: True
    shell:
        "{JOB} write_samples results/bench/{wildcards.campaign:q}"


rule judge_and_render:
    input:
        samples=f"{CAMPAIGN}/samples.parquet",
    output:
        summary=f"{CAMPAIGN}/campaign.json",
        markdown=f"{CAMPAIGN}/report.md",
        page=f"{CAMPAIGN}/report.html",
    localrule: True
    shell:
        "{JOB} write_report results/bench/{wildcards.campaign:q}"


# It has no inputs, so it can never ask for a case.
rule report:
    params:
        folder=lambda wildcards: campaigns.to_report(),
    localrule: True
    shell:
        "{JOB} derive {params.folder:q}"
