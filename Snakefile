"""Runs the stages that DVC finds stale, in parallel or on a cluster. See docs/clusters.md."""

import sys

sys.path[:0] = [f"{workflow.basedir}/src"]
from imitant.pipeline.snakemake_bridge import PLAN, Bridge, drop_default_rate_limit, saved_jobs

bridge = Bridge() if workflow.is_main_process else None
jobs = bridge.plan() if bridge else saved_jobs()


onstart:
    drop_default_rate_limit(workflow.scheduler)


onsuccess:
    bridge.write_lock()


onerror:
    bridge.write_lock()


rule all:
    localrule: True
    input:
        PLAN,  # Without any input this rule would run even when there is nothing to do.
        [job.file("done") for job in jobs],


for job in jobs:

    rule:
        name:
            f"prepare_{job.rule}"
        localrule: True
        input:
            job.awaited,
        output:
            job.file("sh"),
        params:
            stage=job.stage,
        threads: 0
        run:
            bridge.prepare(params.stage, output[0])

    rule:
        name:
            job.rule
        input:
            job.file("sh"),
        output:
            touch(job.file("ran")),
        log:
            job.file("log"),
        threads: job.threads(workflow.resource_settings.cores or sys.maxsize)
        resources:
            mem_mb=job.memory,
            gpu=job.gpus,
        priority: job.priority
        shell:
            "bash {input:q} > {log:q} 2>&1 || {{ echo error: see {log:q}; tail -n 20 {log:q}; exit 1; }} >&2"

    rule:
        name:
            f"commit_{job.rule}"
        localrule: True
        input:
            job.file("ran"),
        output:
            touch(job.file("done")),
        params:
            stage=job.stage,
        threads: 0
        run:
            bridge.commit(params.stage)
