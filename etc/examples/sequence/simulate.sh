#!/bin/sh
cd "$PBS_O_WORKDIR" || exit
seq "$(cat params.txt)" >field.dat
