# The same two steps as in sequence.cpp, for `cjs flow run flow.yaml --wait`.
steps:
  - {name: simulate, script: simulate.sh, in: [params.txt], out: [field.dat]}
  - {name: summarise, script: summarise.sh, in: [field.dat], out: [summary.txt]}
