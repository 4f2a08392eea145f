def chooses_partition():
    named = getattr(workflow.executor_settings, "partition_config", None)
    return bool(named or os.environ.get("SNAKEMAKE_SLURM_PARTITIONS"))


rule case:
    input:
        # Not ancient(): Snakemake silently drops a job whose ancient input is to be made again.
        lambda wildcards: wiring.case_inputs(wildcards),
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
        # With no count every case sees the whole node, but Slurm's plugin needs one to choose a partition.
        cpus_per_task=lambda wildcards: wiring.cpus(wildcards) if chooses_partition() else -1,
    shell:
        "{JOB} case results/bench/{wildcards.campaign:q} {wildcards.case:q}"
