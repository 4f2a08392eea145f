# Freezing stores the bars, so this rule only rebuilds a file that was deleted.
rule data:
    output:
        bars=f"{CAMPAIGN}/work/data/{{slice}}.arrow",
    localrule: True
    shell:
        "{JOB} data results/bench/{wildcards.campaign:q} {wildcards.slice:q}"


@cache
def cases_by_expected_name(name):
    """Cases with equal work on equal bars share an expected output, and any of them describes it."""
    return {case.expected_name: case.id for case in campaigns[name].plan.cases}


rule expected:
    input:
        bars=ancient(f"{CAMPAIGN}/work/data/{{slice}}.arrow"),
    output:
        expected=f"{CAMPAIGN}/work/expected/{{slice}}-{{work,[0-9a-f]+}}.npz",
    params:
        case=lambda w: cases_by_expected_name(w.campaign)[f"{w.slice}-{w.work}"],
    localrule: True
    shell:
        "{JOB} expected results/bench/{wildcards.campaign:q} {params.case:q}"
