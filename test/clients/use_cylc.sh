#!/bin/sh
# cylc's pbs job runner on flow.cylc: a task that succeeds, one that fails, and one that is killed while it runs.
# Its scheduler listens on every address, so run this in a network namespace of its own.
set -eu
ip link set lo up

mkdir -p cylc-run source ~/.cylc/flow
ln -s "$PWD/cylc-run" ~/cylc-run
cp flow.cylc source
cat >~/.cylc/flow/global.cylc <<END
[scheduler]
    [[events]]
        stall timeout = PT0S
    [[host self-identification]]
        method = hardwired
        host = localhost
[platforms]
    [[cjs]]
        hosts = localhost
        install target = localhost
        job runner = pbs
        communication method = poll
        submission polling intervals = PT3S
        execution polling intervals = PT3S
        cylc path = $(dirname "$(command -v cylc)")
END

cylc install --no-run-name --workflow-name=trial ./source >&2
cylc play --no-detach trial >&2 &
until [ -e cylc-run/trial/share/begun ]; do
  kill -0 $!
  sleep 1
done
cylc kill trial//1/endless >&2
wait $!
cylc workflow-state trial | tr : ' '
grep 'ran on' cylc-run/trial/log/job/1/good/01/job.out
