rule case:
    input:
        lambda wildcards: ancient(wiring.case_inputs(wildcards)),
    output:
        # Without update(), a cluster's job would first delete what an earlier run's job had since measured.
        update(f"{CAMPAIGN}/cases/{{case}}.parquet"),
    priority: lambda wildcards: wiring.priority(wildcards)
    # A case takes every core that Snakemake has, so that no other job runs beside it.
    threads: lambda wildcards: workflow.cores if workflow.local_exec else wiring.case(wildcards).cores
    resources:
        mem_mb=lambda wildcards: wiring.mem_mb(wildcards),
        runtime=lambda wildcards: wiring.minutes(wildcards),
        slurm_extra=lambda wildcards: f"--exclusive --mincpus={wiring.case(wildcards).cores}",
        cpus_per_task=-1,  # no count, so every case sees the whole node, and one node is one host
    shell:
        "{JOB} case results/bench/{wildcards.campaign:q} {wildcards.case:q}"
