#!/bin/bash -l
#SBATCH --job-name=catloop-SLQVVPK-ae2f053d0c-1
#SBATCH --output=scheduler.log
#SBATCH --open-mode=append
#SBATCH --no-requeue
#SBATCH --time=1440
#SBATCH --ntasks=1

# However often this script is submitted, only the first run gets past here.
mkdir started 2>/dev/null || exit 0
finish() {
    { echo "$1 $SECONDS"; wc -c -- * 2>/dev/null; } > .finished
    mv .finished finished
    exit "$1"
}
trap 'finish 143' TERM
(
export OMP_NUM_THREADS="${SLURM_CPUS_PER_TASK:-1}"
cp2k.psmp -i job.inp -o job.out
) > stdout.log 2>&1 &
wait $!
finish $?
