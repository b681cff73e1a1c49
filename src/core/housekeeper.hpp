#pragma once

#include "core/core.hpp"

namespace cjs {

// The thread for what follows a job's end: mail, telling the extensions, forgetting old jobs.
[[noreturn]] void run_housekeeper(Core& core);

// Leaves or removes the file by which `cjs poll` knows whether to revive the core. Needs the lock.
void mark_busy(Core& core, bool busy);

// Ends the process. It is safe at any moment; this only spares the clusters a half-closed login.
[[noreturn]] void stop_core(Core& core);

}  // namespace cjs
