// The chores that may block, and so are not the loop's: mail, telling extensions of ends, the log, stopping.
#pragma once

#include "daemon/config_files.hpp"
#include "daemon/ownership.hpp"

namespace cjs {

[[noreturn]] void run_housekeeper(Daemon& daemon, ConfigFiles& config_files, const Ownership& ownership);
[[noreturn]] void stop_daemon(Daemon& daemon, const Ownership& ownership);

}  // namespace cjs
