# Freezing stores the bars, so this rule only rebuilds a file that was deleted.
rule data:
    output:
        f"{CAMPAIGN}/work/data/{{slice}}.arrow",
    localrule: True
    shell:
        "{JOB} data results/bench/{wildcards.campaign:q} {wildcards.slice:q}"


rule expected:
    input:
        ancient(f"{CAMPAIGN}/work/data/{{slice}}.arrow"),
    output:
        f"{CAMPAIGN}/work/expected/{{slice}}-{{work,[0-9a-f]+}}.npz",
    params:
        case=lambda wildcards, output: wiring.asker(str(output[0]), wildcards.campaign),
    localrule: True
    shell:
        "{JOB} expected results/bench/{wildcards.campaign:q} {params.case:q}"
