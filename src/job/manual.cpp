#include "job/manual.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cjs/error.hpp"
#include "job/job_options.hpp"

namespace cjs {
namespace {

struct Page {
  std::string_view program;
  std::string_view usage;
  std::string_view help;
};

constexpr std::array kPages{
    Page{"qsub",
         "usage: qsub [-a date_time] [-A account_string] [-c interval]\n"
         "\t[-C directive_prefix] [-e path] [-f ] [-h ] [-I [-X]] [-j oe|eo] [-J X-Y[:Z]]\n"
         "\t[-k keep] [-l resource_list] [-m mail_options] [-M user_list]\n"
         "\t[-N jobname] [-o path] [-p priority] [-P project] [-q queue] [-r y|n]\n"
         "\t[-R o|e|oe] [-S path] [-u user_list] [-W otherattributes=value...]\n"
         "\t[-v variable_list] [-V ] [-z] [script | -- command [arg1 ...]]\n"
         "       qsub --version",
         R"(usage: qsub [OPTION]... [SCRIPT | -- COMMAND [ARGUMENT]...]
Queue a job on every cluster that can take it, and print its id. The first copy to start runs.
With no SCRIPT, read standard input. Options may also stand in the script, on #PBS lines.

)"},
    Page{"qstat",
         "usage: \n"
         "qstat [-f] [-J] [-p] [-t] [-x] [-E] [-F format | -w] [-D delim] [ job_identifier... | destination... ]\n"
         "qstat [-a|-i|-r|-H|-T] [-J] [-t] [-u user] [-n] [-s] [-G|-M] [-1] [-w]\n"
         "\t[ job_identifier... | destination... ]\n"
         "qstat -Q [-f] [-F format] [-D delim] [ destination... ]\n"
         "qstat -q [-G|-M] [ destination... ]\n"
         "qstat -B [-f] [-F format] [-D delim] [ server_name... ]\n"
         "qstat --version",
         R"(usage: qstat [OPTION]... [ID | QUEUE | @CLUSTER]...
Show jobs, queues or the server, from what this machine knows.

  -x          finished jobs too
  -H          only finished jobs
  -i          only jobs that have not started
  -r          only running jobs
  -u USERS    only these users' jobs
  -J          only arrays; with -t, only their subjobs
  -t          subjobs too
  -E          in order of id
  -a          the table with sizes and times
  -s          that table, and why each job waits
  -n          that table, and each job's node
  -T          that table, with each queued job's estimated start and likeliest cluster
  -l          accepted, as in Torque: no effect
  -1          put -s, -n and -T on the job's own line
  -G          memory in gigabytes
  -M          memory in megawords
  -p          the share done in place of CPU time
  -w          wide columns; with -f, no wrapped lines
  -f          every attribute, and the state of each copy
  -F FORMAT   with -f: json or dsv
  -D TEXT     the delimiter for dsv
  -Q          queues
  -q          queues and their limits
  -B          the server
)"},
    Page{"qdel", "usage:\n\tqdel [-W force|suppress_email=X] [-x] job_identifier...\n\tqdel --version",
         R"(usage: qdel [OPTION]... ID...
Delete jobs, on every cluster. What a running job has written still comes home.

  -W force    give up on a cluster that cannot be reached
  -x          also forget finished jobs
)"},
    Page{"qhold", "usage: qhold [-h hold_list] job_identifier...\n       qhold --version",
         R"(usage: qhold [-h u] ID...
Keep jobs from starting, until qrls.

  -h TYPES    u, the user's hold, is the only type
)"},
    Page{"qrls", "usage: qrls [-h hold_list] job_identifier...\n       qrls --version",
         R"(usage: qrls [-h u] ID...
Release jobs held by qhold or qsub -h.

  -h TYPES    u, the user's hold, is the only type
)"},
    Page{"qalter",
         "usage: qalter [-a date_time] [-A account_string] [-c interval] [-e path]\n"
         "\t[-h hold_list] [-j y|n] [-k keep] [-l resource_list]\n"
         "\t[-m mail_options] [-M user_list] [-N jobname] [-o path] [-p priority]\n"
         "\t[-R o|e|oe] [-r y|n] [-S path] [-u user_list] [-W dependency_list]\n"
         "\t[-P project_name] job_identifier...\n"
         "       qalter --version",
         R"(usage: qalter [OPTION]... ID...
Change jobs. Of a running job, only -h, -m, -M, -N and -p can change.

  -h u|n                    hold or release it
)"},
    Page{"qsig", "usage: qsig [-s signal] job_identifier...\n       qsig --version",
         R"(usage: qsig [-s SIGNAL] ID...
Send a signal to running jobs.

  -s SIGNAL   as USR1, SIGUSR1 or 10; default TERM
)"},
    Page{"qrerun", "usage: qrerun [-W force] job_identifier...\n       qrerun --version",
         R"(usage: qrerun ID...
Stop running jobs and queue them again, or repeat jobs whose outcome is unknown.
)"},
    Page{"tracejob",
         "usage: tracejob [-a|s|l|m|q|v|z] [-c count] [-w size] [-p path] [-n days] [-f filter_type] job_identifier...",
         R"(usage: tracejob [OPTION]... ID...
Show what has happened to jobs, on every cluster that has had a copy.

  -s          without the lines about the whole job (S)
  -m          without those about one cluster (M)
  -a          without the account of a finished job (A)
  -n DAYS     only so many days, today being the first; default: all
  -w COLUMNS  break lines at this width
  -q          do not say that a job is unknown
)"},
    Page{"qselect",
         "usage: qselect [-a [op]date_time] [-A account_string] [-c [op]interval]\n"
         "\t[-h hold_list] [-H] [-J] [-l resource_list] [-N name] [-p [op]priority]\n"
         "\t[-q destination] [-r y|n] [-s states] [-t subopt[op]date_time] [-T] [-P project_name]\n"
         "\t[-x] [-u user_name]\n"
         "       qselect --version",
         R"(usage: qselect [OPTION]...
Print the ids of the jobs that match every option. OP is .eq. .ne. .lt. .le. .gt. or .ge.

  -x               finished jobs too
  -H               only finished jobs
  -J               only arrays
  -T               subjobs in place of every array, not only of those submitted with -t
  -s STATES        any of these letters, as QHW
  -N NAME          the whole name
  -u USERS         the owner
  -q DESTINATION   QUEUE, @CLUSTER or both
  -A ACCOUNT       the account
  -P PROJECT       the project
  -h TYPES         the holds: u, s or n
  -r y|n           whether it is rerunnable
  -c [OP]INTERVAL  the checkpoint interval
  -p [OP]NUMBER    the priority
  -l RESOURCES     as walltime.gt.02:00:00,ncpus.eq.4
  -a [OP]TIME      the time given to qsub -a
  -t X[OP]TIME     a: as -a, c: created, e: eligible, m: modified, q: queued, s: started
)"},
    Page{"pbsnodes",
         "usage:\n\tpbsnodes -l\n\tpbsnodes -a [-v] [-S [-j] [-L]] [-F format] [-D delim]\n"
         "\tpbsnodes [-v] [-S [-j] [-L]] [-F format] [-D delim] node...\n\tpbsnodes --version",
         R"(usage: pbsnodes [OPTION]... [NODE | @CLUSTER]...
Show the clusters' nodes as last seen, and how long ago that was.

  -a          all nodes
  -l          only those that are down, offline or unknown
  -S          a line for each
  -j          with -S: what is free, and your jobs there
  -L          accepted: names are never cut
  -v          accepted: each node is one vnode
  -F FORMAT   json or dsv
  -D TEXT     the delimiter for dsv
)"},
};

const Page& page_of(std::string_view program) {
  const auto* page = std::ranges::find(kPages, program, &Page::program);
  if (page == kPages.end()) throw Error(fmt::format("{} is not a PBS command", program));
  return *page;
}

}  // namespace

std::string_view usage_of(std::string_view program) { return page_of(program).usage; }

std::string help_of(std::string_view program) {
  std::string text(page_of(program).help);
  if (program == "qsub" || program == "qalter") text += describe_job_options(program == "qalter");
  return text + fmt::format("\nSee `man {}`.\n", program);
}

}  // namespace cjs
