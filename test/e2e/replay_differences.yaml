# Each recorded command that we answer differently, by case and line of the recording. `why` names rows of
# docs/differences.md. `changes` are exactly the lines that differ: - for OpenPBS's and + for ours. Where they depend on
# the machine or on timing, `may change` is a pattern that each must match.
array-exit-status:
  11:
    run: qstat -f -t -x -w '703[].pbs1' | ...
    why: arrays
    changes: ['-    Exit_status = 0', +    Exit_status = 1]
depend-on-finished:
  55:
    run: qstat -f -x -w 719.pbs1 | ...
    why: comments
    changes: [+    comment = Job deleted as result of dependency on job 1.pbs1]
  70:
    run: qstat -f -x -w 721.pbs1 | ...
    why: comments
    changes: [+    comment = Job deleted as result of dependency on job 2.pbs1]
depend-on-running-exit0:
  45:
    run: qstat -f -x -w 709.pbs1 | ...
    why: timing
    may change: job_state|substate|comment|Exit_status|run_count
  54:
    run: qstat -f -x -w 704.pbs1 | ...
    why: fewer-attributes
    changes: ['-    depend = beforeok:2.pbs1@pbs1,beforenotok:3.pbs1@pbs1,beforeany:4.pbs1@pbs1']
  74:
    run: qstat -f -x -w 706.pbs1 | ...
    why: fewer-attributes comments
    changes:
    - '-    depend = afternotok:1.pbs1@pbs1,beforeany:6.pbs1@pbs1'
    - +    depend = afternotok:1.pbs1@pbs1
    - +    comment = Job deleted as result of dependency on job 1.pbs1
  116:
    run: qstat -f -x -w 710.pbs1 | ...
    why: comments
    changes: [+    comment = Job deleted as result of dependency on job 3.pbs1]
depend-on-running-exit1:
  45:
    run: qstat -f -x -w 714.pbs1 | ...
    why: timing
    may change: job_state|substate|comment|Exit_status|run_count
  55:
    run: qstat -f -x -w 708.pbs1 | ...
    why: fewer-attributes
    changes: ['-    depend = beforeok:2.pbs1@pbs1,beforenotok:3.pbs1@pbs1,beforeany:4.pbs1@pbs1']
  66:
    run: qstat -f -x -w 711.pbs1 | ...
    why: fewer-attributes comments
    changes:
    - '-    depend = afterok:1.pbs1@pbs1,beforeany:6.pbs1@pbs1'
    - +    depend = afterok:1.pbs1@pbs1
    - +    comment = Job deleted as result of dependency on job 1.pbs1
  117:
    run: qstat -f -x -w 716.pbs1 | ...
    why: comments
    changes: [+    comment = Job deleted as result of dependency on job 2.pbs1]
depend-unknown-and-syntax:
  15:
    run: qsub -W depend=afterok:999999 job.sh
    why: unknown-parent
    changes: [-727.pbs1, '-exit: 0', '+err: qsub: Unknown Job Id 999999.pbs1 in -W depend', '+exit: 153']
  18:
    run: qstat -f -x -w 727.pbs1 | ...
    why: unknown-parent
    changes:
    - '-    job_state = F'
    - '-    depend = afterok:999999.pbs1@pbs1'
    - '-    Hold_Types = s'
    - '-    substate = 92'
    - '-exit: 0'
    - '+err: qstat: Unknown Job Id 727.pbs1'
    - '+exit: 1'
  24:
    run: qsub -W depend=afterany:999999 job.sh
    why: unknown-parent
    changes: [-728.pbs1, '-exit: 0', '+err: qsub: Unknown Job Id 999999.pbs1 in -W depend', '+exit: 153']
  27:
    run: qstat -f -x -w 728.pbs1 | ...
    why: unknown-parent
    changes:
    - '-    job_state = F'
    - '-    depend = afterany:999999.pbs1@pbs1'
    - '-    Hold_Types = s'
    - '-    substate = 92'
    - '-exit: 0'
    - '+err: qstat: Unknown Job Id 728.pbs1'
    - '+exit: 1'
  33:
    run: qsub -W depend=afternotok:999999 job.sh
    why: unknown-parent
    changes: [-729.pbs1, '-exit: 0', '+err: qsub: Unknown Job Id 999999.pbs1 in -W depend', '+exit: 153']
  36:
    run: qstat -f -x -w 729.pbs1 | ...
    why: unknown-parent
    changes:
    - '-    job_state = F'
    - '-    depend = afternotok:999999.pbs1@pbs1'
    - '-    Hold_Types = s'
    - '-    substate = 92'
    - '-exit: 0'
    - '+err: qstat: Unknown Job Id 729.pbs1'
    - '+exit: 1'
  90:
    run: qsub -W depend=afterok:724.pbs1:999999 job.sh
    why: unknown-parent
    changes: [-732.pbs1, '-exit: 0', '+err: qsub: Unknown Job Id 999999.pbs1 in -W depend', '+exit: 153']
  93:
    run: qstat -f -x -w 732.pbs1 | ...
    why: unknown-parent
    changes:
    - '-    job_state = F'
    - '-    depend = afterok:1.pbs1@pbs1:999999.pbs1@pbs1'
    - '-    Hold_Types = s'
    - '-    substate = 92'
    - '-exit: 0'
    - '+err: qstat: Unknown Job Id 732.pbs1'
    - '+exit: 1'
  118:
    run: qsub -W depend='afterokarray:726[].pbs1' job.sh
    why: dialects
    changes: ['-err: qsub: illegal -W value', -usage fa439dd1, '-exit: 2', +7.pbs1, '+exit: 0']
directive-placement:
  8:
    run: qsub s1.sh
    why: warnings
    changes: ['+err: qsub: s1.sh:4: this directive is ignored: move it above the first command, on line 3']
  55:
    run: qsub s4.sh
    why: warnings
    changes: ['+err: qsub: s4.sh:4: this directive is ignored: it must begin with #PBS']
  104:
    run: qsub s8.sh
    why: warnings
    changes: ['+err: qsub: s8.sh:3: this directive is ignored: move it above the first command, on line 2']
directive-precedence:
  59:
    run: qstat -f -x -w 563.pbs1 | ...
    why: variables
    changes:
    - '-    Variable_List = PBS_O_HOME=HOME,PBS_O_LOGNAME=USER,PBS_O_PATH=BIN:/usr/local/bin:/usr/bin:/bin,PBS_O_SHELL=/bin/bash,PBS_O_WORKDIR=HOME/pbs/directive-precedence,PBS_O_SYSTEM=Linux,A=cli,C=cli,PBS_O_QUEUE=small,PBS_O_HOST=pbs1'
    - +    Variable_List = PBS_O_HOME=HOME,PBS_O_LOGNAME=USER,PBS_O_PATH=BIN:/usr/local/bin:/usr/bin:/bin,PBS_O_SHELL=/bin/bash,PBS_O_WORKDIR=HOME/pbs/directive-precedence,PBS_O_SYSTEM=Linux,A=cli,B=script,C=cli,PBS_O_QUEUE=small,PBS_O_HOST=pbs1
directive-syntax:
  7:
    run: qsub s1.sh
    why: directives
    changes: ['-err: qsub: directive error: -N name # trailing comment ', '-exit: 1', +1.pbs1, '+exit: 0']
  14:
    run: qsub s2.sh
    why: directives
    changes:
    - '-err: qsub: directive error: -l walltime=00:05:00 -N other # five minutes '
    - '-exit: 1'
    - +2.pbs1
    - '+exit: 0'
  21:
    run: qsub s3.sh
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +3.pbs1, '+exit: 0']
  90:
    run: qsub s8.sh
    why: wording
    changes: ["-err: qsub: unmatched \0", '+err: qsub: unmatched "']
  113:
    run: qsub s10.sh
    why: directives
    changes: ['-err: qsub: directive error: -N cont -l walltime=300 #PBS ', '-exit: 1', +9.pbs1, '+exit: 0']
  123:
    run: qstat -f -x -w 556.pbs1 | ...
    why: output-paths
    changes:
    - '-    Output_Path = pbs1:HOME/pbs/directive-syntax/$HOME/x.$PBS_JOBID'
    - +    Output_Path = pbs1:HOME/x.10.pbs1
  134:
    run: qsub s12.sh
    why: warnings
    changes: ['+err: qsub: s12.sh:2: -N first: ignored, since it is also given at s12.sh:3']
  148:
    run: qsub s13.sh
    why: warnings
    changes: ['+err: qsub: s13.sh:3: -l walltime=200: ignored, since it is also given at s13.sh:2']
exit-signal:
  56:
    run: find . -type f ! -name '*.sh' | sort | xargs -r -d '\n' tail -v -n +1
    why: wording
    may change: Killed|Segmentation fault|Terminated
exit-walltime:
  20:
    run: find . -type f ! -name '*.sh' | sort | xargs -r -d '\n' tail -v -n +1
    why: timing
    may change: 'job killed: walltime \d+ exceeded limit 5$'
history-off:
  14:
    run: qstat 775.pbs1
    why: always-up
    changes:
    - '-err: qstat: Unknown Job Id 1.pbs1'
    - '-exit: 153'
    - '+err: qstat: 1.pbs1 Job has finished, use -x or -H to obtain historical job information'
    - '+exit: 35'
  17:
    run: qstat -x 775.pbs1
    why: always-up
    may change: ^\+|job history
  20:
    run: qstat -f -x 775.pbs1
    why: always-up
    may change: ^\+|job history
  23:
    run: qstat -x
    why: always-up
    may change: ^\+|job history
  26:
    run: qdel 775.pbs1
    why: always-up
    changes:
    - '-err: qdel: Unknown Job Id 1.pbs1'
    - '-exit: 153'
    - '+err: qdel: Job has finished 1.pbs1'
    - '+exit: 35'
  34:
    run: qstat -H
    why: always-up
    may change: ^\+|job history
  37:
    run: qselect -x -N gone
    why: always-up
    changes: ['-err: qselect: PBS is not configured to maintain job history', +1.pbs1]
  40:
    run: qstat -x -f -F json 775.pbs1
    why: always-up
    may change: ^\+|job history
  51:
    run: qstat -x 777.pbs1
    why: always-up
    may change: ^\+|job history
job-environment:
  25:
    run: find . -type f ! -name '*.sh' | sort | xargs -r -d '\n' tail -v -n +1
    why: environment
    may change: ^\+(?!PBS_(?!NODEFILE|NCPUS))|^-(0|parent|stdin|stdout|PATH|PBS_JOBCOOKIE|PBS_MOMPORT|PBS_NODEFILE|SHLVL|TMPDIR)=
job-environment-array:
  37:
    run: find . -type f ! -name '*.sh' -printf '%m %s %P\n' | sort -k3
    why: no-overwrite
    may change: ^\+600 BYTES same\.out\.3\[[12]\]\.pbs1$
job-shell-S:
  23:
    run: qstat -f -x -w 663.pbs1 | ...
    why: commands
    changes:
    - '-    substate = 93'
    - '-    comment = Job run at DATE on (pbs1:ncpus=1) and failed'
    - +    substate = 92
    - +    comment = Job run at DATE on (pbs1:ncpus=1) and finished
    - '-    Exit_status = 1'
    - +    Exit_status = 0
  41:
    run: find . -type f ! -name '*.sh' | sort | xargs -r -d '\n' tail -v -n +1
    why: commands wording
    changes:
    - '-pbs_mom, exec of /no/such/shell failed with error: No such file or directory'
    - '+cjs: cannot start /no/such/shell on this cluster'
    - '-  File "<stdin>", line 1'
    - '-    /var/spool/pbs1/mom_priv/jobs/2.pbs1.SC'
    - '-                                     ^'
    - '-SyntaxError: invalid decimal literal'
    - +python
job-variables-export-all:
  11:
    run: qstat -f -x -w 624.pbs1 | sed -n "/Variable_List/,/^    [a-z]/p"
    why: variables export-all
    may change: Variable_List|comment
  15:
    run: find . -type f ! -name '*.sh' | sort | xargs -r -d '\n' tail -v -n +1
    why: variables export-all
    may change: ^(-\[env\]|\+\[cli\]|-function|.\[.*/usr/bin.*)$
job-variables-list:
  69:
    run: qsub -j oe -o v11.out -v "A=it's" job.sh
    why: variables
    changes: ['-err: qsub: cannot send environment with the job', '-exit: 1', +11.pbs1, '+exit: 0']
  75:
    run: qstat -f -x -w 658.pbs1 | grep Variable_List | ...
    why: variables
    changes: ['-    Variable_List = A=say hi,', '+    Variable_List = A=say \"hi\",']
  81:
    run: qstat -f -x -w 664.pbs1 | grep Variable_List | ...
    why: variables
    changes: ['-    Variable_List = A=back\\\\slash,', '+    Variable_List = A=back\\slash,']
  93:
    run: qstat -f -x -w 672.pbs1 | grep Variable_List | ...
    why: variables
    changes: ['-    Variable_List = B=2,', '+    Variable_List = A=1,B=2,']
  99:
    run: qstat -f -x -w 673.pbs1 | grep Variable_List | ...
    why: variables
    changes: ['-    Variable_List = A=1,A=2,', '+    Variable_List = A=2,']
  114:
    run: qstat -f -x -w 677.pbs1 | grep Variable_List | ...
    why: variables
    changes: ['-    Variable_List = A=x\,y \\z\\,', '+    Variable_List = A=x\,y \"z\",']
  117:
    run: A="it's" qsub -j oe -o v20.out -v A job.sh
    why: variables
    changes: ['-err: qsub: cannot send environment with the job', '-exit: 1', +19.pbs1, '+exit: 0']
  139:
    run: find . -type f ! -name '*.sh' | sort | xargs -r -d '\n' tail -v -n +1
    why: variables
    changes:
    - +==> ./v11.out <==
    - +A=[it's]
    - +B unset
    - +
    - -A=[say hi]
    - +A=[say "hi"]
    - -A=[back\\slash]
    - +A=[back\slash]
    - -A unset
    - +A=[1]
    - -A=[x,y \z\]
    - +A=[x,y "z"]
    - +B unset
    - +
    - +==> ./v20.out <==
    - +A=[it's]
lookup-by-token:
  23:
    run: qselect -N 'tok*'
    why: names
    changes: ['-err: qselect: illegal -N value', -usage 8925c04a, '-exit: 2', '+exit: 0']
other-users-job:
  43:
    run: the mail about 701.pbs1
    why: one-user
    may change: ^-
output-names:
  53:
    run: find . -type f ! -name '*.sh' -printf '%m %s %P\n' | sort -k3
    why: output-paths no-overwrite
    changes: [-600 20 id.$PBS_JOBID.out, +600 20 id.10.pbs1.out, -600 10 same.txt, +600 20 same.txt]
  70:
    run: tail -v -n +1 exists.out same.txt joined.out
    why: no-overwrite
    changes: [+to-stdout]
output-timing:
  21:
    run: find . -type f ! -name '*.sh' -printf '%m %s %P\n' | sort -k3
    why: keep
    may change: '^\+600 [06] (keep\.[eo]2|\.cjs-part-.*)$'
  25:
    run: ls ~/keep.?660
    why: keep
    changes:
    - -HOME/keep.e2
    - -HOME/keep.o2
    - '-exit: 0'
    - '+err: ls: cannot access ''HOME/keep.?2'': No such file or directory'
    - '+exit: 2'
  32:
    run: find . -type f ! -name '*.sh' -printf '%m %s %P\n' | sort -k3
    why: keep
    changes: [+600 0 keep.e2, +600 11 keep.o2]
  38:
    run: ls ~/keep.?660
    why: keep
    changes:
    - -HOME/keep.e2
    - -HOME/keep.o2
    - '-exit: 0'
    - '+err: ls: cannot access ''HOME/keep.?2'': No such file or directory'
    - '+exit: 2'
output-undeliverable:
  11:
    run: qstat -f -x -w 662.pbs1 | ...
    why: staging
    may change: comment
  19:
    run: find . -type f ! -name '*.sh' -printf '%m %s %P\n' | sort -k3
    why: staging
    changes: [+600 10 job.sh.e1]
  22:
    run: the mail about 662.pbs1
    why: staging
    may change: ^\+|processing error
pbsnodes:
  3:
    run: pbsnodes -a
    why: nodes
    may change: ^\+|^-pbs1$|pcpus|jobs =|\.arch|available\.(mem|ngpus)|accelerator|hbmem|vmem|resv_enable|sharing|license|_time
  29:
    run: pbsnodes -l
    why: nodes
    may change: ^\+away +state-unknown
  34:
    run: pbsnodes -aSj
    why: nodes
    may change: ^\+away|^.pbs1\S* +free +2 +2 +0 .* 29/32 +0/0 +\d/\d 2,3\[2\]$
  40:
    run: pbsnodes -aS
    why: nodes
    may change: '^\+away|^.pbs1\S* +free +-- +-- +pbs1 +-- +\d+gb +32 '
  45:
    run: pbsnodes -a -F json
    why: nodes
    may change: '^\+|"(pbs1|pcpus|arch|mem|ngpus|resv_enable|sharing|license|last_\w+)":'
  78:
    run: pbsnodes -aSj -F json
    why: nodes
    may change: '^\+|"(pbs1|mem f/t|ngpus f/t)":'
  98:
    run: pbsnodes -a -F dsv
    why: nodes
    may change: ^.Name=(away|pbs1\S*\|Mom=pbs1\|ntype=PBS\|state=free\|)
pbsnodes-offline:
  3:
    run: pbsnodes -o $(hostname)
    why: no-operator wording
    changes:
    - '-err: Error marking node pbs1 - Unauthorized Request '
    - '+err: pbsnodes: Unauthorized Request: only a cluster''s operator can change its nodes'
  7:
    run: pbsnodes -o -C 'disk swap' $(hostname)
    why: no-operator
    changes:
    - '-exit: 0'
    - '+err: pbsnodes: Unauthorized Request: only a cluster''s operator can change its nodes'
    - '+exit: 1'
  9:
    run: pbsnodes -l
    why: no-operator
    changes: [-pbs1                 offline disk swap]
  16:
    run: qstat -f -x -w 774.pbs1 | ...
    why: no-operator timing
    may change: job_state|substate|comment|Exit_status
  21:
    run: pbsnodes -r -C '' $(hostname)
    why: no-operator
    changes:
    - '-exit: 0'
    - '+err: pbsnodes: Unauthorized Request: only a cluster''s operator can change its nodes'
    - '+exit: 1'
qalter:
  34:
    run: qstat -f -x -w 750.pbs1 | ...
    why: derived
    changes: ['-    Resource_List.place = pack', +    Resource_List.place = free]
  50:
    run: qalter -l walltime=5:00 751.pbs1
    why: running
    changes:
    - '-exit: 0'
    - '+err: qalter: Cannot modify attribute while job running  Resource_List.walltime 2.pbs1'
    - '+exit: 167'
  58:
    run: qstat -f -x -w 751.pbs1 | ...
    why: running
    changes: ['-    Resource_List.walltime = 00:05:00', '+    Resource_List.walltime = 00:10:00']
qdel-array:
  11:
    run: qstat -t '702[].pbs1'
    why: timing
    may change: \[[12]\].* R workq
  38:
    run: qstat -x -t '702[].pbs1'
    why: timing
    may change: ^.1\[[13]\]
  52:
    run: qstat -x -t '702[].pbs1'
    why: timing
    may change: ^.1\[[13]\].* F workq
  63:
    run: qstat -f -x -w '702[].pbs1' | ...
    why: derived
    changes:
    - '-    array_state_count = Queued:0 Running:0 Exiting:0 Expired:4'
    - +    array_state_count = Queued:0 Running:0 Exiting:0 Expired:0
qdel-running-signals:
  41:
    run: find . -type f ! -name '*.sh' | sort | xargs -r -d '\n' tail -v -n +1
    why: signals
    changes: [+SIGCONT at +TIME]
qhold-qrls:
  50:
    run: qhold -h s 746.pbs1
    why: no-operator
    changes: ['-exit: 0', '+err: qhold: Unauthorized Request  1.pbs1', '+exit: 159']
  57:
    run: qstat -f -x -w 746.pbs1 | ...
    why: no-operator
    changes: ['-    job_state = H', '-    Hold_Types = s', +    job_state = W, +    Hold_Types = n]
qrerun:
  22:
    run: qrerun 744.pbs1
    why: one-user
    changes: ['-err: qrerun: Unauthorized Request  1.pbs1', '-exit: 159', '+exit: 0']
  29:
    run: qstat -f -x -w 744.pbs1 | ...
    why: signals
    may change: job_state|substate|comment|Exit_status|run_count
  44:
    run: find . -type f ! -name '*.sh' | sort | xargs -r -d '\n' tail -v -n +1
    why: signals
    may change: ^.run$
qsig:
  47:
    run: qsig -s suspend 755.pbs1
    why: no-operator
    changes: ['-exit: 0', '+err: qsig: Unauthorized Request  1.pbs1', '+exit: 159']
  49:
    run: qstat 755.pbs1
    why: no-operator
    changes:
    - '-1.pbs1            job.sh           USER              00:00:00 S workq           '
    - '+1.pbs1            job.sh           USER              00:00:00 R workq           '
  55:
    run: qsig -s resume 755.pbs1
    why: no-operator
    changes: ['-exit: 0', '+err: qsig: Unauthorized Request  1.pbs1', '+exit: 159']
  67:
    run: qstat -f -x -w 755.pbs1 | ...
    why: signals
    changes: ['-    Exit_status = 266', +    Exit_status = 137]
  74:
    run: cat signals.log
    why: no-operator
    changes: [-SIGCONT at +TIME]
qstat-full-array:
  3:
    run: qstat -f '768[].pbs1'
    why: arrays
    changes: ['-    Stageout_status = 1', '-    Exit_status = 1']
  50:
    run: qstat -f '768[2]'
    why: arrays fewer-attributes
    changes:
    - +    Checkpoint = u
    - '-    exec_host = pbs1/1'
    - +    exec_host = pbs1/0
    - +    Hold_Types = n
  98:
    run: qstat -f '768[4]'
    why: arrays
    changes:
    - '-    Error_Path = pbs1:HOME/pbs/qstat-listings/array.e3.^array_index^'
    - +    Error_Path = pbs1:HOME/pbs/qstat-listings/array.e3.4
    - '-    Output_Path = pbs1:HOME/pbs/qstat-listings/array.o3.^array_index^'
    - +    Output_Path = pbs1:HOME/pbs/qstat-listings/array.o3.4
    - '-    stime = DATE'
    - '-    substate = 70'
    - +    substate = 10
    - '-    comment = Job Array Began at DATE'
    - '-    Stageout_status = 1'
    - '-    Exit_status = 1'
    - '-    Submit_arguments = -N array -J 1-4%1 job.sh'
    - +    array_id = 3[].pbs1
    - +    array_index = 4
    - +    project = _pbs_project_default
    - +    Submit_Host = pbs1
qstat-full-json:
  3:
    run: qstat -f -F json 767.pbs1 770.pbs1
    why: json
    may change: ^\+
qstat-full-json-array:
  3:
    run: qstat -f -t -F json '768[].pbs1'
    why: arrays fewer-attributes
    may change: '"(Stageout_status|Exit_status|Checkpoint|exec_host|Hold_Types|Error_Path|Output_Path|stime|comment|Submit_arguments|array_id|array_index|project|Submit_Host)":'
qstat-full-wrapping:
  9:
    run: qstat -f 615.pbs1
    why: variables json
    may change: Variable_List|^-l2 = x
  64:
    run: qstat -f -w 615.pbs1
    why: variables
    may change: Variable_List
  96:
    run: qstat -f -F dsv 615.pbs1
    why: variables
    may change: Variable_List
  99:
    run: qstat -f -F json 615.pbs1
    why: variables
    may change: '"(BAR|LONG|NL|Q)":'
qstat-ids:
  65:
    run: qstat 999999 756.pbs1
    why: tables
    changes:
    - +Job id            Name             User              Time Use S Queue
    - +----------------  ---------------- ----------------  -------- - -----
qstat-json-awkward-values:
  9:
    run: qstat -f -F json 585.pbs1 | grep -a '"TV"' | cat -v
    why: json
    changes: ["-\t\t\t\t\"TV\":\t100000", "+\t\t\t\t\"TV\":\t\"1e5\""]
  18:
    run: qstat -f -F json 586.pbs1 | grep -a '"TV"' | cat -v
    why: json
    changes: ["-\t\t\t\t\"TV\":\t7", "+\t\t\t\t\"TV\":\t\"007\""]
  27:
    run: qstat -f -F json 587.pbs1 | grep -a '"TV"' | cat -v
    why: json
    changes: ["-\t\t\t\t\"TV\":\t0", "+\t\t\t\t\"TV\":\t\"0\""]
  36:
    run: qstat -f -F json 588.pbs1 | grep -a '"TV"' | cat -v
    why: json
    changes: ["-\t\t\t\t\"TV\":\t1.1", "+\t\t\t\t\"TV\":\t\"1.10\""]
  45:
    run: qstat -f -F json 589.pbs1 | grep -a '"TV"' | cat -v
    why: json
    changes: ["-\t\t\t\t\"TV\":\t1", "+\t\t\t\t\"TV\":\t\"1.\""]
  63:
    run: qstat -f -F json 591.pbs1 | grep -a '"TV"' | cat -v
    why: json
    changes: ["-\t\t\t\t\"TV\":\t-3", "+\t\t\t\t\"TV\":\t\"-3\""]
  108:
    run: qstat -f -F json 596.pbs1 | grep -a '"TV"' | cat -v
    why: json
    changes: ["-\t\t\t\t\"TV\":\ttrue", "+\t\t\t\t\"TV\":\t\"true\""]
  117:
    run: qstat -f -F json 597.pbs1 | grep -a '"TV"' | cat -v
    why: json
    changes: ["-\t\t\t\t\"TV\":\t1.2345678901234567e+19", "+\t\t\t\t\"TV\":\t\"12345678901234567890\""]
  135:
    run: qstat -f -F json 599.pbs1 | grep -a '"TV"' | cat -v
    why: variables
    changes: ["-\t\t\t\t\"TV\":\t\"say \\\\\\\\hi\\\\,PBS_O_QUEUE=workq\"", "+\t\t\t\t\"TV\":\t\"say \\\"hi\\\"\""]
  144:
    run: qstat -f -F json 600.pbs1 | grep -a '"TV"' | cat -v
    why: variables
    changes: ["-\t\t\t\t\"TV\":\t\"back\\\\\\\\\\\\\\\\slash\"", "+\t\t\t\t\"TV\":\t\"back\\\\slash\""]
  153:
    run: qstat -f -F json 601.pbs1 | grep -a '"TV"' | cat -v
    why: variables
    changes: ["-\t\t\t\t\"TV\":\t\"ends\\\\\\\\\\\\,PBS_O_QUEUE=workq\"", "+\t\t\t\t\"TV\":\t\"ends\\\\\""]
  189:
    run: qstat -f -F json 605.pbs1 | grep -a '"TV"' | cat -v
    why: json
    changes: ["-\t\t\t\t\"TV\":\t\"M-^?\"", "+\t\t\t\t\"TV\":\t\"M-oM-?M-=\""]
  192:
    run: qstat -f -F json 605.pbs1 | ...
    why: json
    may change: ^-UnicodeDecodeError|^\+valid$
qstat-list-T:
  3:
    run: qstat -T
    why: estimates
    may change: no estimate|likeliest on|(queued|array) .* [QB]
qstat-list-u:
  16:
    run: qstat -u pbsother
    why: one-user
    changes:
    - '-'
    - '-pbs1: '
    - '-                                                            Req''d  Req''d   Elap'
    - -Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time
    - '---------------- -------- -------- ---------- ------ --- --- ------ ----- - -----'
qstat-queues:
  3:
    run: qstat -Q
    why: server one-user
    changes:
    - -workq                0     6 yes yes     0     2     2     1     0     0 Exe*
    - -small                0     1 yes  no     1     0     0     0     0     0 Exe*
    - +workq                0     5 yes yes     0     2     1     1     0     0 Exe*
    - +small                0     1 yes yes     1     0     0     0     0     0 Exe*
  10:
    run: qstat -Q small
    why: server
    changes:
    - -small                0     1 yes  no     1     0     0     0     0     0 Exe*
    - +small                0     1 yes yes     1     0     0     0     0     0 Exe*
  18:
    run: qstat -Qf
    why: server one-user
    changes:
    - '-    total_jobs = 6'
    - '-    state_count = Transit:0 Queued:0 Held:2 Waiting:1 Running:2 Exiting:0 Begun:1 '
    - +    total_jobs = 5
    - '+    state_count = Transit:0 Queued:0 Held:1 Waiting:1 Running:2 Exiting:0 Begun:1 '
    - '-    resources_assigned.mpiprocs = 0'
    - '-'
    - '-Queue: small'
    - '-    queue_type = Execution'
    - '-    total_jobs = 1'
    - '-    state_count = Transit:0 Queued:1 Held:0 Waiting:0 Running:0 Exiting:0 Begun:0 '
    - '-    enabled = True'
    - '-    started = False'
    - +    clusters = node
    - +    clusters = node
    - +
    - '+Queue: small'
    - +    queue_type = Execution
    - +    total_jobs = 1
    - '+    state_count = Transit:0 Queued:1 Held:0 Waiting:0 Running:0 Exiting:0 Begun:0 '
    - +    enabled = True
    - +    started = True
    - +    clusters = away
  48:
    run: qstat -q
    why: server one-user
    changes:
    - -workq              --      --       --     --      2     3   --   E R
    - -small              --      --       --     --      0     1   --   E S
    - +workq              --      --       --     --      2     2   --   E R
    - +small              --      --       --     --      0     1   --   E R
    - '-                                                   2     5'
    - +                                                   2     4
  63:
    run: qstat -Qf -F json
    why: server one-user
    changes:
    - "-\t\t\t\"total_jobs\":\t6"
    - "-\t\t\t\"state_count\":\t\"Transit:0 Queued:0 Held:2 Waiting:1 Running:2 Exiting:0 Begun:1 \""
    - "+\t\t\t\"total_jobs\":\t5"
    - "+\t\t\t\"state_count\":\t\"Transit:0 Queued:0 Held:1 Waiting:1 Running:2 Exiting:0 Begun:1 \""
    - "-\t\t\t\t\"mpiprocs\":\t0"
    - "-\t\t}"
    - "-\t\t\"small\":\t{"
    - "-\t\t\t\"queue_type\":\t\"Execution\""
    - "-\t\t\t\"total_jobs\":\t1"
    - "-\t\t\t\"state_count\":\t\"Transit:0 Queued:1 Held:0 Waiting:0 Running:0 Exiting:0 Begun:0 \""
    - "-\t\t\t\"enabled\":\t\"True\""
    - "-\t\t\t\"started\":\t\"False\""
    - "+\t\t\t\"clusters\":\t\"node\""
    - "+\t\t\t\"clusters\":\t\"node\""
    - "+\t\t}"
    - "+\t\t\"small\":\t{"
    - "+\t\t\t\"queue_type\":\t\"Execution\""
    - "+\t\t\t\"total_jobs\":\t1"
    - "+\t\t\t\"state_count\":\t\"Transit:0 Queued:1 Held:0 Waiting:0 Running:0 Exiting:0 Begun:0 \""
    - "+\t\t\t\"enabled\":\t\"True\""
    - "+\t\t\t\"started\":\t\"True\""
    - "+\t\t\t\"clusters\":\t\"away\""
  99:
    run: qstat -Q -w
    why: server one-user
    changes:
    - -workq                0     6 yes yes     0     2     2     1     0     0 Exe*
    - -small                0     1 yes  no     1     0     0     0     0     0 Exe*
    - +workq                0     5 yes yes     0     2     1     1     0     0 Exe*
    - +small                0     1 yes yes     1     0     0     0     0     0 Exe*
qstat-server:
  3:
    run: qstat -B
    why: server one-user
    changes:
    - '-pbs1                 0    10     1     2     3     1     0     0 Active    '
    - '+pbs1                 0     7     1     2     2     1     0     0 Active    '
  8:
    run: qstat -Bf
    why: server one-user
    may change: total_jobs|state_count|log_events|mail|query_other|mpiprocs|scheduler_iteration|flatuid|resv_enable|node_fail|max_\w+|resend|license|eligible|clear_top|cluster|"node"|"away"|^.\t+\}$
  45:
    run: qstat -Bf -F json
    why: server one-user
    may change: total_jobs|state_count|log_events|mail|query_other|mpiprocs|scheduler_iteration|flatuid|resv_enable|node_fail|max_\w+|resend|license|eligible|clear_top|cluster|"node"|"away"|^.\t+\}$
qstat-state-E:
  7:
    run: qstat 763.pbs1
    why: no-state-e
    changes:
    - -Job id            Name             User              Time Use S Queue
    - '-----------------  ---------------- ----------------  -------- - -----'
    - '-1.pbs1            STDIN            USER              00:00:00 E workq           '
    - '-exit: 0'
    - '+err: qstat: 1.pbs1 Job has finished, use -x or -H to obtain historical job information'
    - '+exit: 35'
  12:
    run: qstat -f -x -w 763.pbs1 | ...
    why: no-state-e staging
    may change: job_state|substate|comment|Exit_status
  19:
    run: qdel 763.pbs1
    why: no-state-e
    changes:
    - '-err: qdel: Request invalid for state of job 1.pbs1'
    - '-exit: 168'
    - '+err: qdel: Job has finished 1.pbs1'
    - '+exit: 35'
  23:
    run: qstat -f -x -w 763.pbs1 | ...
    why: staging
    may change: comment
qsub-W-attributes:
  18:
    run: qsub -W umask=999 job.sh
    why: not-text
    changes: [-524.pbs1, '-exit: 0', '+err: qsub: illegal -W value', +usage fa439dd1, '+exit: 2']
  21:
    run: qstat -f -x -w 524.pbs1 | ...
    why: not-text
    changes: ['-    umask = 999', '-exit: 0', '+err: qstat: Unknown Job Id 524.pbs1', '+exit: 1']
  30:
    run: qsub -W group_list=nosuch job.sh
    why: judged-later
    changes: ['-err: qsub: Bad GID for job execution', '-exit: 197', +4.pbs1, '+exit: 0']
  36:
    run: qsub -W sandbox=PRIVATE job.sh
    why: unsupported
    changes: [-527.pbs1, '-exit: 0', '+err: qsub: illegal -W value', +usage fa439dd1, '+exit: 2']
  39:
    run: qstat -f -x -w 527.pbs1 | ...
    why: unsupported
    changes: ['-    sandbox = PRIVATE', '-exit: 0', '+err: qstat: Unknown Job Id 527.pbs1', '+exit: 1']
  59:
    run: qsub -f -W x=NACCESSPOLICY:SINGLEJOB job.sh
    why: dialects
    changes:
    - '-err: qsub: Error (15002) submitting job'
    - '-exit: 154'
    - '+err: qsub: Job violates queue and/or server resource limits'
    - '+exit: 188'
qsub-array-ranges:
  58:
    run: qstat -f -x -w '536[].pbs1' | ...
    why: derived
    changes: ['-    array_indices_remaining = 1-10:2', '+    array_indices_remaining = 1-9:2']
  183:
    run: qsub -J 1-10001 job.sh
    why: limits
    changes: ['-err: qsub: Array job exceeds server or queue size limit', '-exit: 3', '+8[].pbs1', '+exit: 0']
qsub-background-process:
  9:
    run: qsub -W group_list=nosuch job.sh
    why: judged-later
    changes: ['-err: qsub: Bad GID for job execution', '-exit: 197', +2.pbs1, '+exit: 0']
  12:
    run: qsub -W nosuch=1 job.sh
    why: wording
    changes: ['-err: qsub: Bad GID for job execution', '+err: qsub: Error (15002) submitting job']
qsub-executable-form:
  18:
    run: qstat -f -x -w 635.pbs1 | ...
    why: commands
    changes:
    - '-    substate = 93'
    - '-    comment = Job run at DATE on (pbs1:ncpus=1) and failed'
    - +    substate = 92
    - +    comment = Job run at DATE on (pbs1:ncpus=1) and finished
    - '-    Exit_status = 254'
    - +    Exit_status = 0
  25:
    run: qsub -N miss -- /no/such/program
    why: warnings
    changes: ['+err: qsub: no cluster has all that the script needs, so it may fail: node lacks /no/such/program']
  29:
    run: qstat -f -x -w 643.pbs1 | ...
    why: commands
    changes: ['-    Exit_status = 254', +    Exit_status = 127]
  36:
    run: find . -type f ! -name '*.sh' | sort | xargs -r -d '\n' tail -v -n +1
    why: commands environment
    may change: ^\+\[\]$|^\+relative$|^-pbs_mom, exec of|^\+.*/no/such/program
qsub-name:
  48:
    run: qsub -N 'two words' job.sh
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +8.pbs1, '+exit: 0']
  68:
    run: qsub -N a:b job.sh
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +9.pbs1, '+exit: 0']
  78:
    run: qsub -N a,b job.sh
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +10.pbs1, '+exit: 0']
  88:
    run: qsub -N a=b job.sh
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +11.pbs1, '+exit: 0']
  98:
    run: qsub -N a@b job.sh
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +12.pbs1, '+exit: 0']
  108:
    run: qsub -N 'a#b' job.sh
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +13.pbs1, '+exit: 0']
  118:
    run: qsub -N 'a[1]' job.sh
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +14.pbs1, '+exit: 0']
  128:
    run: qsub -N 'a"b' job.sh
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +15.pbs1, '+exit: 0']
  138:
    run: qsub -N 'a<b&c' job.sh
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +16.pbs1, '+exit: 0']
  158:
    run: qsub -N café job.sh
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +17.pbs1, '+exit: 0']
qsub-operands:
  8:
    run: qsub job.sh -N late
    why: directives
    changes: [-usage fa439dd1, '-exit: 2', +1.pbs1, '+exit: 0']
  43:
    run: qsub 'my job.sh'
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +3.pbs1, '+exit: 0']
  69:
    run: qsub 'a,b=c.sh'
    why: names
    changes: ['-err: qsub: illegal -N value', -usage fa439dd1, '-exit: 2', +6.pbs1, '+exit: 0']
qsub-other-dialect:
  16:
    run: qsub -t 1-3 job.sh
    why: dialects
    changes: ['-err: qsub: invalid option -- ''t''', -usage fa439dd1, '-exit: 2', '+2[].pbs1', '+exit: 0']
  26:
    run: qsub -d /tmp job.sh
    why: dialects
    changes: ['-err: qsub: invalid option -- ''d''', -usage fa439dd1, '-exit: 2', +3.pbs1, '+exit: 0']
  36:
    run: qsub -w /tmp job.sh
    why: unsupported
    changes: ['-err: qsub: invalid option -- ''w''', '+err: qsub: illegal -w value']
qsub-output-paths:
  53:
    run: qstat -f -x -w 483.pbs1 | ...
    why: output-paths
    changes: ['-    Output_Path = pbs1:rel.out', '+    Output_Path = pbs1:HOME/rel.out']
  84:
    run: qstat -f -x -w 486.pbs1 | ...
    why: output-paths
    changes:
    - '-    Output_Path = pbs1:HOME/pbs/qsub-output-paths/~/tilde.out'
    - +    Output_Path = pbs1:HOME/tilde.out
  91:
    run: qstat -f -x -w 487.pbs1 | ...
    why: output-paths
    changes:
    - '-    Output_Path = pbs1:HOME/pbs/qsub-output-paths/$PBS_JOBID.out'
    - +    Output_Path = pbs1:HOME/pbs/qsub-output-paths/11.pbs1.out
qsub-queue:
  30:
    run: qsub -q small@nosuchhost job.sh
    why: wording
    changes:
    - '-err: Unknown Host.'
    - '-err: qsub: cannot connect to server pbs1 (errno=15008)'
    - '+err: qsub: Unknown Host.'
qsub-queue-limits:
  21:
    run: qsub -q lim job.sh
    why: limits
    changes: ['-err: qsub: would exceed queue generic''s per-user limit', '-exit: 38', +3.pbs1, '+exit: 0']
  26:
    run: qsub -q lim -J 1-5 job.sh
    why: limits
    changes: ['-err: qsub: would exceed queue generic''s per-user limit', '-exit: 38', '+4[].pbs1', '+exit: 0']
  41:
    run: qsub -q lim job.sh
    why: limits
    changes: ['-err: qsub: Maximum number of jobs already in queue lim', '-exit: 38', +7.pbs1, '+exit: 0']
  46:
    run: qsub -q lim -J 1-5 job.sh
    why: limits
    changes: ['-err: qsub: Maximum number of jobs already in queue lim', '-exit: 38', '+8[].pbs1', '+exit: 0']
  61:
    run: qsub -q lim job.sh
    why: limits
    changes:
    - '-err: qsub: Maximum number of jobs in ''Q'' state for user USER already in queue lim'
    - '-exit: 38'
    - +11.pbs1
    - '+exit: 0'
  66:
    run: qsub -q lim -J 1-5 job.sh
    why: limits
    changes:
    - '-err: qsub: Maximum number of jobs in ''Q'' state for user USER already in queue lim'
    - '-exit: 38'
    - +12[].pbs1
    - '+exit: 0'
  75:
    run: qsub -q lim job.sh
    why: limits
    changes: ['-err: qsub: Queue is not enabled', '-exit: 173', +13.pbs1, '+exit: 0']
qsub-resources-select:
  126:
    run: qsub -l nodes=1:ppn=2:gpus=1 job.sh
    why: dialects
    changes: ['-err: qsub: node(s) specification error', '-exit: 241', +13.pbs1, '+exit: 0']
qsub-root:
  7:
    run: qsub job.sh
    why: one-user
    changes: ['-err: qsub: Bad UID for job execution', '-exit: 175', +1.pbs1, '+exit: 0']
qsub-too-large:
  6:
    run: qsub -l select=1:ncpus=999 job.sh
    why: too-large
    changes:
    - -620.pbs1
    - '-exit: 0'
    - '+err: qsub: Job violates queue and/or server resource limits'
    - '+exit: 188'
  9:
    run: qsub -l select=1:mem=999tb job.sh
    why: too-large
    changes:
    - -622.pbs1
    - '-exit: 0'
    - '+err: qsub: Job violates queue and/or server resource limits'
    - '+exit: 188'
  12:
    run: qsub -l select=1:ngpus=9 job.sh
    why: too-large
    changes:
    - -625.pbs1
    - '-exit: 0'
    - '+err: qsub: Job violates queue and/or server resource limits'
    - '+exit: 188'
  15:
    run: qsub -l select=2:ncpus=1 -l place=scatter job.sh
    why: too-large
    changes:
    - -629.pbs1
    - '-exit: 0'
    - '+err: qsub: Job violates queue and/or server resource limits'
    - '+exit: 188'
  19:
    run: qstat -f -x -w 620.pbs1 | ...
    why: too-large
    changes:
    - '-    job_state = Q'
    - '-    comment = Can Never Run: Insufficient amount of resource: ncpus (R: 999 A: 32 T: 32)'
    - '-exit: 0'
    - '+err: qstat: Unknown Job Id 620.pbs1'
    - '+exit: 1'
  23:
    run: qstat -f -x -w 622.pbs1 | ...
    why: too-large
    changes:
    - '-    job_state = Q'
    - '-    comment = Can Never Run: Insufficient amount of resource: mem (R: 999tb A: 16gb T: 16gb)'
    - '-exit: 0'
    - '+err: qstat: Unknown Job Id 622.pbs1'
    - '+exit: 1'
  27:
    run: qstat -f -x -w 625.pbs1 | ...
    why: too-large
    changes:
    - '-    job_state = Q'
    - '-    comment = Can Never Run: Insufficient amount of resource: ngpus (R: 9 A: 2 T: 2)'
    - '-exit: 0'
    - '+err: qstat: Unknown Job Id 625.pbs1'
    - '+exit: 1'
  31:
    run: qstat -f -x -w 629.pbs1 | ...
    why: too-large
    changes:
    - '-    job_state = Q'
    - '-    comment = Can Never Run: Not enough total nodes available'
    - '-exit: 0'
    - '+err: qstat: Unknown Job Id 629.pbs1'
    - '+exit: 1'
script-bad-shebang:
  5:
    run: qsub job.sh
    why: warnings
    changes: ['+err: qsub: no cluster has all that the script needs, so it may fail: node lacks /no/such/interpreter']
  17:
    run: for f in *.[oe][0-9]*; do [ -f "$f" ] || continue; echo "$f:" | cat -v; cat -v "$f"; done
    why: environment
    may change: (/var/spool/pbs1/|/\.cjs/).*(cannot execute|bad interpreter)
script-binary:
  5:
    run: qsub job.sh
    why: not-text
    changes: [-640.pbs1, '-exit: 0', '+err: qsub: script not a text file', '+exit: 1']
  9:
    run: qstat -f -x -w 640.pbs1 | ...
    why: not-text
    changes:
    - '-    Job_Name = job.sh'
    - '-    job_state = F'
    - '-    substate = 93'
    - '-    comment = Job run at DATE on (pbs1:ncpus=1) and failed'
    - '-    run_count = 1'
    - '-    Exit_status = 126'
    - '-exit: 0'
    - '+err: qstat: Unknown Job Id 640.pbs1'
    - '+exit: 1'
  17:
    run: for f in *.[oe][0-9]*; do [ -f "$f" ] || continue; echo "$f:" | cat -v; cat -v "$f"; done
    why: not-text
    changes:
    - '-job.sh.e640:'
    - '--bash: line 1: /var/spool/pbs1/mom_priv/jobs/640.pbs1.SC: cannot execute binary file: Exec format error'
    - '-job.sh.o640:'
script-bom:
  9:
    run: qstat -f -x -w 623.pbs1 | ...
    why: line-ends
    changes: ['-    Job_Name = job.sh', +    Job_Name = bom]
  17:
    run: for f in *.[oe][0-9]*; do [ -f "$f" ] || continue; echo "$f:" | cat -v; cat -v "$f"; done
    why: line-ends
    changes:
    - '-job.sh.e1:'
    - '-/var/spool/pbs1/mom_priv/jobs/1.pbs1.SC: line 1: M-oM-;M-?#!/bin/sh: No such file or directory'
    - '-job.sh.o1:'
    - '+bom.e1:'
    - '+bom.o1:'
script-crlf:
  5:
    run: qsub job.sh
    why: line-ends
    changes: ['-err: qsub: script contains cr, lf', '-exit: 1', +1.pbs1, '+exit: 0']
  8:
    run: for f in *.[oe][0-9]*; do [ -f "$f" ] || continue; echo "$f:" | cat -v; cat -v "$f"; done
    why: line-ends
    may change: ^\+(crlf\.[oe]1:|hello)$
script-empty:
  9:
    run: qstat -f -x -w 634.pbs1 | ...
    why: line-ends
    changes:
    - '-    substate = 93'
    - '-    comment = Job run at DATE on (pbs1:ncpus=1) and failed'
    - +    substate = 92
    - +    comment = Job run at DATE on (pbs1:ncpus=1) and finished
    - '-    Exit_status = 127'
    - +    Exit_status = 0
  17:
    run: for f in *.[oe][0-9]*; do [ -f "$f" ] || continue; echo "$f:" | cat -v; cat -v "$f"; done
    why: line-ends
    changes: ['--bash: line 1: /var/spool/pbs1/mom_priv/jobs/1.pbs1.SC: No such file or directory']
script-no-shebang:
  17:
    run: for f in *.[oe][0-9]*; do [ -f "$f" ] || continue; echo "$f:" | cat -v; cat -v "$f"; done
    why: environment
    may change: (/var/spool/pbs1/|/\.cjs/).* bash=yes$
server-down:
  11:
    run: echo true | qsub
    why: always-up
    changes:
    - '-err: Connection refused'
    - '-err: qsub: cannot connect to server pbs1 (errno=15010)'
    - '-exit: 162'
    - +2.pbs1
    - '+exit: 0'
  16:
    run: qstat
    why: always-up
    may change: ^\+|Connection refused|cannot connect|^-exit
  21:
    run: qstat -f 778.pbs1
    why: always-up
    may change: ^\+|Connection refused|cannot connect|^-exit
  26:
    run: qdel 778.pbs1
    why: always-up
    changes: ['-err: Connection refused', '-err: Couldn''t connect to cluster: pbs1', '-exit: 162', '+exit: 0']
  31:
    run: qselect
    why: always-up
    may change: ^\+|Connection refused|cannot connect|^-exit
  36:
    run: pbsnodes -a
    why: always-up
    may change: ^\+|Connection refused|cannot connect|^-exit
  45:
    run: qstat -f -F json
    why: always-up
    may change: ^\+|Connection refused|cannot connect|^-exit
  56:
    run: qstat 778.pbs1
    why: always-up
    changes:
    - -Job id            Name             User              Time Use S Queue
    - '-----------------  ---------------- ----------------  -------- - -----'
    - '-1.pbs1            STDIN            USER                     0 H workq           '
    - '-exit: 0'
    - '+err: qstat: 1.pbs1 Job has finished, use -x or -H to obtain historical job information'
    - '+exit: 35'
staging-failure:
  15:
    run: qstat -f -x -w 742.pbs1 | ...
    why: staging
    may change: job_state|substate|comment|Exit_status|Execution_Time|Stageout_status
  21:
    run: the mail about 742.pbs1
    why: staging
    may change: ^\+
  22:
    run: qstat -f -x -w 743.pbs1 | ...
    why: staging
    may change: comment
  31:
    run: the mail about 743.pbs1
    why: wording
    may change: ^\+|processing error
usage-errors:
  16:
    run: qsub --help
    why: help
    may change: ^\+|invalid option|^-usage|^-exit
  53:
    run: qstat --help
    why: help
    may change: ^\+|invalid option|^-usage|^-exit
