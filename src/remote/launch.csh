# Read by csh after its profile. launch.sh does all that need not happen in this shell.
if ($?cjs_again) then
  if (-r /etc/csh.login) source /etc/csh.login
  if (-r ~/.login) source ~/.login
endif
unalias cd exec set setenv source unset cwdcmd jobcmd postcmd precmd
unset echo verbose printexitvalue
set cjs_launch = @DIRECTORY@/launch.sh cjs_sh = @SHELL@
set cjs_read = 'cjs_step=$1 cjs_csh=$2; . "$0"'
foreach cjs_name (`/bin/sh -c $cjs_read:q $cjs_launch:q list-changed`)
  setenv $cjs_name "`/bin/sh -c "'$cjs_read:q $cjs_launch:q'" print-$cjs_name`"
end
if ($cjs_sh:q !~ */bash) set cjs_sh = /bin/sh
if ("`alias module`" == "" && $?MODULESHOME) then
  if (-r $MODULESHOME:q/init/csh) source $MODULESHOME:q/init/csh
endif
# The cluster's `setup` may be meant for the shell that came before this one, or need that shell's `module`.
set cjs_bourne = @SETUP_IS_BOURNE@
if ($cjs_sh:q =~ */bash && "`alias module`" == "") then
  $cjs_sh:q -c 'command -v module >/dev/null' && set cjs_bourne = 1
endif
if ($cjs_bourne) exec $cjs_sh:q -c $cjs_read:q $cjs_launch:q before-setup $shell:q
source @SETUP@
unalias exec
exec $cjs_sh:q -c $cjs_read:q $cjs_launch:q after-setup $shell:q
