#!/usr/bin/env bash
# Many nodes. Submit from the folder that holds nep.in and train.xyz; arguments go to nep_train.
#SBATCH --job-name=nep_train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
# Two minutes before the limit, ask the ranks for a checkpoint.
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# The folder must be on a file system that all nodes share.
export NCCL_DEBUG=${NCCL_DEBUG:-WARN}

# Keep one task for each GPU. Older SLURM does not pass --cpus-per-task on to srun.
# A site's KillOnBadExit would take the first rank's status 75 for a fault, and kill the others.
srun --mpi=pmix --kill-on-bad-exit=0 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  nep_train nep.in train.xyz "$@"
status=$?

# 75 means that the run stopped early; the same command resumes it.
((status != 75)) || scontrol requeue "$SLURM_JOB_ID"
exit "$status"
