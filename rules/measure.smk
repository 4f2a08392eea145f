rule case:
    input:
        lambda wildcards: ancient(wiring.case_inputs(wildcards)),
    output:
        f"{CAMPAIGN}/cases/{{case}}.parquet",
    priority: lambda wildcards: wiring.priority(wildcards)
    # A case takes every core that Snakemake has, so that no other job runs beside it.
    threads: lambda wildcards: wiring.case(wildcards).cores if config.get("cluster") else workflow.cores
    shell:
        "{JOB} case results/bench/{wildcards.campaign:q} {wildcards.case:q}"
