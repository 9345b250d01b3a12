# surveytao run --workflow-profile slurm
# For an account or a partition, add: --default-resources slurm_account=NAME slurm_partition=NAME
executor: slurm
jobs: 50
# The most that one job, or one group of jobs, asks of a node.
cores: 16
latency-wait: 60
rerun-incomplete: true
keep-going: true
scheduler: greedy
# The study has its own manifest, and a lock that a kill frees.
rerun-triggers: mtime
nolock: true

set-threads:
  harmonise: 8
  crossvalidate: 10

# These take seconds, so each chain of them waits in the queue once.
groups:
  publish: opinion
  plot: opinion
  analyse: opinion
  publish_mrp: mrp
  plot_mrp: mrp
  fit_sem: sem
  publish_sem: sem
