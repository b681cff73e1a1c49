// scontrol's commands. Each is given the words after its own.
#pragma once

#include "slurm/options.hpp"

namespace cjs::slurm {

void scontrol_show(Call& call, const Options& options, const Words& words);

enum class Control { hold, release, requeue, requeue_and_hold };
void scontrol_control(Call& call, Control control, const Words& words);
void scontrol_update(Call& call, const Words& words);

}  // namespace cjs::slurm
