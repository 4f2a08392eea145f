def bars(wildcards):
    return str(campaigns[wildcards.campaign].data_file(campaigns.case(wildcards).slice))


def expected_output(wildcards):
    case = campaigns.case(wildcards)
    return str(campaigns[wildcards.campaign].expected_file(case.expected_name)) if case.has_oracle else []


def mem_mb(wildcards):
    """Room for a sample at its limit and the harness's outputs, so that Slurm never ends a case first."""
    limits = campaigns[wildcards.campaign].plan.settings
    return 1024 + ((limits.mem_limit_bytes + 2 * campaigns.case(wildcards).estimate_bytes) >> 20)


def minutes(wildcards):
    """Time for a slow node, and for the harness to give up on a sample that hangs."""
    limits = campaigns[wildcards.campaign].plan.settings
    return 5 + int((4 * campaigns.case(wildcards).estimate_s + limits.time_limit_s + limits.quiet_wait_s) / 60)


@cache
def cpus(name):
    """With no count (-1) every case sees the whole node, but Slurm's plugin needs one to choose a partition.

    It is then enough for any case, and the same for all, so that one node is still one host.
    """
    partitions = getattr(workflow.executor_settings, "partition_config", None)
    if not (partitions or os.environ.get("SNAKEMAKE_SLURM_PARTITIONS")):
        return -1
    plan = campaigns[name].plan
    return max(plan.settings.cpus or 1, max(plan.settings.cpuset or [0]) + 1, *(c.cores for c in plan.cases))


rule case:
    input:
        # Not ancient(): Snakemake silently drops a job whose ancient input is to be made again.
        bars=bars,
        expected=expected_output,
    output:
        # Without update(), a cluster's job would first delete what an earlier run's job had since measured.
        samples=update(f"{CAMPAIGN}/cases/{{case}}.parquet"),
    # Higher runs earlier: the plan's order, and all after the preparing jobs, which have 0.
    priority: lambda wildcards: -1 - campaigns.places[wildcards.campaign][wildcards.case]
    # A case takes every core that Snakemake has, so that no other job runs beside it.
    threads: lambda wildcards: workflow.cores if workflow.local_exec else campaigns.case(wildcards).cores
    resources:
        mem_mb=mem_mb,
        runtime=minutes,
        slurm_extra=lambda wildcards: f"--exclusive --mincpus={campaigns.case(wildcards).cores}",
        cpus_per_task=lambda wildcards: cpus(wildcards.campaign),
    shell:
        "{JOB} case results/bench/{wildcards.campaign:q} {wildcards.case:q}"
