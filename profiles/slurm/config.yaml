# ./run snakemake --profile profiles/slurm
# The project and its .venv must be on a file system that the nodes share.
executor: slurm
jobs: 50
latency-wait: 30
slurm-status-command: squeue  # works on clusters without accounting, too
slurm-init-seconds-before-status-checks: 5
default-resources:
  runtime: 120  # minutes
  # slurm_partition: your-partition
  # slurm_account: your-account
