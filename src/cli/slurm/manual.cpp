#include "cli/slurm/manual.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cjs/error.hpp"

namespace cjs {
namespace {

struct SlurmPage {
  std::string_view program;
  std::string_view help;
};

constexpr std::array kSlurmPages{
    SlurmPage{"squeue", R"(usage: squeue [OPTION]...
Show waiting and running jobs, from what this machine knows. Each LIST has commas between its items.

  -j, --jobs=LIST         only these jobs, as 993 or 993_4
  -u, --user=LIST         only these users' jobs; --me for your own
  -t, --states=LIST       only these states, as PD,R; `all` adds the jobs that have just ended
  -n, --name=LIST         only jobs of these names
  -p, --partition=LIST    only jobs in these queues
  -A, --account=LIST      only jobs of these accounts
  -q, --qos=LIST          only jobs that asked for one of these
  -L, --licenses=LIST     likewise
  -R, --reservation=NAME  likewise
  -w, --nodelist=NODES    only jobs that started on one of these nodes
  -M, --clusters=LIST     only jobs that wait or run on these clusters
  -r, --array             a line for each waiting subjob
  -s, --steps             the batch step of each running job
      --start             waiting jobs, with when and where each is likely to start
  -l, --long              with the time limit
  -o, --format=FORMAT     fields by letter, as "%.10i %j %T"
  -O, --Format=LIST       fields by name, as JobID,Name:30,State
  -S, --sort=LIST         by these letters of a format; a minus reverses one
  -h, --noheader          no titles
      --noconvert         memory in megabytes
  -i, --iterate=SECONDS   again and again
)"},
    SlurmPage{"scancel", R"(usage: scancel [OPTION]... [ID]...
Cancel jobs, on every cluster. What a running job has written still comes home.
An ID is 993, 993_4 or 993_[4-9]. A job must match every option too.

  -u, --user=USER         only this user's jobs; --me for your own
  -t, --state=STATE       PENDING, RUNNING or SUSPENDED
  -n, --name=NAME         only jobs of this name
  -p, --partition=QUEUE   only jobs in this queue
  -A, --account=ACCOUNT   only jobs of this account
  -q, --qos=QOS           only jobs that asked for this
  -R, --reservation=NAME  likewise
      --wckey=KEY         likewise
  -w, --nodelist=NODES    only jobs that started on one of these nodes
  -M, --clusters=LIST     only jobs that wait or run on these clusters
  -s, --signal=SIGNAL     send this to all the job's processes, and do not cancel it
  -b, --batch             accepted: the script's shell gets the signal too
  -f, --full              likewise
  -Q, --quiet             say nothing of jobs that have ended
  -v, --verbose           say what is done
)"},
    SlurmPage{"sacct", R"(usage: sacct [OPTION]...
Show jobs, with how they ended and what they used. Without -j, -s or -S: those since midnight.

  -j, --jobs=LIST           only these jobs, as 993, 993_4 or 993.batch
  -S, --starttime=TIME      only jobs that had not ended by then, as 2030-01-31, 14:00 or now-2days
  -E, --endtime=TIME        only jobs that were submitted by then
  -s, --state=LIST          only jobs that were in these states during that time
  -u, --user=LIST           these users' jobs; -a for all users'
      --name=LIST           only jobs of these names
  -r, --partition=LIST      only jobs in these queues
  -A, --accounts=LIST       only jobs of these accounts
  -q, --qos=LIST            only jobs that asked for one of these
  -C, --constraints=LIST    likewise
  -W, --wckeys=LIST         likewise
  -N, --nodelist=NODES      only jobs that started on one of these nodes
  -M, --clusters=LIST       only jobs that wait or ran on these clusters
  -i, --nnodes=MIN[-MAX]    only jobs with so many nodes
  -I, --ncpus=MIN[-MAX]     only jobs with so many CPUs
  -k, --timelimit-min=TIME  only jobs with this time limit; with -K, up to that one
  -X, --allocations         no line for the batch step
  -T, --truncate            count only the time between -S and -E
  -o, --format=LIST         these fields, as JobID,JobName%30,State
  -e, --helpformat          list the fields
  -b, --brief               JobID, State and ExitCode
  -l, --long                many fields
  -n, --noheader            no titles
  -p, --parsable            a | after each field
  -P, --parsable2           a | between fields
      --delimiter=TEXT      in place of the |
      --units=K|M|G|T|P     for memory; --noconvert leaves it as it is kept
)"},
    SlurmPage{"sinfo", R"(usage: sinfo [OPTION]...
Show the clusters' queues and nodes as last seen.

  -p, --partition=LIST    only these queues
  -n, --nodes=NODES       only these nodes
  -t, --states=LIST       only nodes that are idle, mixed, allocated, down, drained or unknown
  -M, --clusters=LIST     only these clusters
  -d, --dead              only nodes that are down
  -r, --responding        only the others
  -R, --list-reasons      the nodes that are down or drained
  -N, --Node              a line for each node
  -s, --summarize         a line for each queue
  -e, --exact             a line for each size of node
  -l, --long              more fields
  -o, --format=FORMAT     fields by letter, as "%P %c %m %G"
  -O, --Format=LIST       fields by name, as Partition,Gres:30
  -S, --sort=LIST         by these letters of a format; a minus reverses one
  -h, --noheader          no titles
  -i, --iterate=SECONDS   again and again
)"},
    SlurmPage{"scontrol", R"(usage: scontrol [-o] COMMAND
Show or change jobs. With -o, each record is one line.

  show job [ID]                  all that is known of a job
  show partition [NAME]          queues
  show node [NODES]              nodes as last seen
  show config                    the few settings that have a meaning here
  show hostnames [NODES]         n[1-3] as a name on each line
  show hostlist NAMES            the reverse; hostlistsorted sorts them first
  hold IDS, release IDS          keep jobs from starting, or let them start
  requeue IDS, requeuehold IDS   stop running jobs and queue them again
  update JobId=ID KEY=VALUE...   JobName, TimeLimit, Partition, Account, StartTime, Dependency,
                                 ArrayTaskThrottle or Requeue
  ping                           whether the core answers
)"},
    SlurmPage{"sacctmgr", R"(usage: sacctmgr [-n] [-p|-P] list|show cluster|account|association|qos|user [format=LIST]
List the clusters. Accounts are the sites' own affair, so the other lists are empty.
)"},
    SlurmPage{"sshare", R"(usage: sshare [-n] [-p|-P] [-o LIST]
Shares are the sites' own affair, so this table is empty. Tools that ask then leave accounts to sbatch.
)"},
    SlurmPage{"srun", R"(usage: srun [OPTION]... COMMAND [ARGUMENT]...
Inside a job, start its tasks. Elsewhere, run Slurm's own srun if PATH has one.
)"},
};

}  // namespace

std::string slurm_help_of(std::string_view program) {
  const auto* page = std::ranges::find(kSlurmPages, program, &SlurmPage::program);
  if (page == kSlurmPages.end()) throw Error(fmt::format("{} is not one of Slurm's commands", program));
  return fmt::format("{}\nSee `man cjs-slurm`.\n", page->help);
}

}  // namespace cjs
