# A Slurm cluster: submitit_slurm, with settings that suit these runs. See docs/sweeps.md.
#   python -m gil_lightning -m experiment=paper hydra/launcher=cluster hydra.launcher.partition=NAME
defaults:
  - submitit_slurm

partition: null # null: the cluster's default, as for the next
account: null
cpus_per_task: 1 # a run uses one thread
mem_gb: 2
timeout_min: 120
signal_delay_s: 60 # this long before its time is up, a job requeues itself and later resumes
max_num_timeout: 20 # how often it may do so
array_parallelism: 256 # jobs at a time
constraint: null # name one kind of processor here, if resumed runs must give the same bits
gpus_per_node: null # 1, with accelerator=gpu
setup: [] # shell lines to run first, as in ["module load python"]
