#!/usr/bin/env bash
# K-means that outlives preemption, a failed node and its own time limit. It
# saves when it gets SIGTERM, goes back in the queue, and resumes from there.
# Submit it from a directory that all nodes share:
#
#   go build -o bin/ ./examples/kmeans
#   sbatch examples/slurm/kmeans.sbatch bin/kmeans -k 10 points.csv
#
#SBATCH --job-name=kmeans
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=1
#SBATCH --time=1:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
#SBATCH --output=kmeans-%j.out
#SBATCH --error=kmeans-%j.err
#SBATCH --open-mode=append
set -euo pipefail

program=${1:?usage: sbatch kmeans.sbatch KMEANS [FLAGS] [FILE]}
shift

# A requeued job keeps its id, so it finds its own checkpoints and no others.
checkpoints=kmeans-$SLURM_JOB_ID.checkpoints

# Slurm does not requeue a job that runs out of time, but --signal warns of it.
# The ranks then get SIGTERM, as from preemption, and 45 s in which to stop.
trap 'scancel --signal TERM "$SLURM_JOB_ID"; sleep 45 && scontrol requeue "$SLURM_JOB_ID" &' USR1

# Preemption also signals this script, which must outlast the ranks' save.
ended_by_slurm=false
trap 'ended_by_slurm=true' TERM

# Where Slurm binds no cores, each rank would take the whole node for its own.
export GOMAXPROCS=$SLURM_CPUS_PER_TASK

# In the background, since the shell holds a trap back during a foreground command.
srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
	"$program" -checkpoint "$checkpoints" "$@" &
ranks=$!

# A trap ends a wait early, so the status that counts is that of the last.
while kill -0 "$ranks" 2>/dev/null; do wait "$ranks" || true; done
status=0
wait "$ranks" || status=$?

if ((status == 0)); then
	rm -r "$checkpoints"
elif ((status == 75)) && ! $ended_by_slurm; then # it has saved and stopped
	scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
