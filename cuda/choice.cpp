#include "choice.hpp"

#include "matrix.hpp"

namespace matsum {
namespace {

std::string why_not_gpu(Trial& trial) {
  const Pace cpu = trial.sum(false, trial_windows);
  // At best a GPU takes all of the summing off the CPU, and that is no gain while the servers cannot keep up.
  const double best_gain = (cpu.summing_seconds - cpu.waiting_seconds) / trial_windows * trial.windows_left();
  if (best_gain < gpu_start_seconds || trial.windows_left() < 2 * trial_windows) {
    return "for this size and these servers it could not save the time that it takes to start";
  }
  try {
    trial.start_gpu();
  } catch (const Failure& failure) {
    return failure.what();
  }
  const Pace gpu = trial.sum(true, trial_windows);
  if (gpu.seconds < cpu.seconds) return "";
  return std::to_string(trial_windows) + " windows took " + std::to_string(gpu.seconds) + " s on it and " +
         std::to_string(cpu.seconds) + " s on the CPU";
}

}  // namespace

std::string sum_on_faster_device(Trial& trial) {
  std::string why = why_not_gpu(trial);
  trial.sum(why.empty(), UINT64_MAX);
  return why;
}

}  // namespace matsum
