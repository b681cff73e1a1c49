#!/bin/sh
cd "$PBS_O_WORKDIR" || exit
awk '{ sum += $1 } END { printf "%d values, mean %.1f\n", NR, sum / NR }' field.dat >summary.txt
