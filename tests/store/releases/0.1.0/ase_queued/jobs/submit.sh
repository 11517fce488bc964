#!/bin/bash
# Submit each job in this folder that has not been submitted. It is safe to run again.
cd "$(dirname "$0")" || exit
for job in */; do
    [ -s "$job/receipt" ] || [ -e "$job/started" ] && continue
    (cd "$job" && sbatch --parsable job.sh > receipt) || exit
done
