# An example for ~/.config/cjs/clusters.yaml or /etc/cjs/clusters.yaml. Only `kind` is required.
# `cjs cluster add NAME HOST` writes entries for you; docs/configuration.md has every key.

server: mars                      # job ids look like 993.mars

clusters:
  hamel:
    kind: pbspro
    ssh: me@hamel.example.org     # or an alias from ~/.ssh/config
    path: /opt/pbs/bin
    spool: /scratch/$USER/cjs     # seen by the login and compute nodes
    queues: [workq, long]
    shared_paths: [/project]      # the same files there as here: not copied

  # Scripts written for hamel also run here, under this site's names.
  tern:
    kind: slurm
    ssh: tern
    queues: {workq: batch, long: week}
    accounts: {climate: ab1234}
    resources: {jobfs: ""}
    modules: {gcc: GCC, openmpi/4.1: OpenMPI/4.1.6}
    paths: {/project: /work/ab1234}
    directives: ["#SBATCH --constraint=avx512"]
    setup: [ulimit -s unlimited]
    max_queued: 20
    submits_per_minute: 30

  # An open ControlMaster, so that a two-factor login is made once.
  vector:
    kind: nqsv
    command: [ssh, -T, vector]
    whole_nodes: {cpus: 48, gpus: 1}   # what -b 1 gets there, and so asks for elsewhere

  lab:
    kind: host
    hosts: pc[01-24].lab.example.org
    slots: 4
    windows: [18:00-08:00, sat-sun all-day]
    time_zone: Asia/Seoul
