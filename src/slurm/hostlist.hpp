// Slurm's short form for many host names: "n[01-04,09],gpu1".
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cjs::slurm {

inline constexpr std::size_t kMaxHosts = 1 << 18;

// Throws Error if it is ill-formed, or stands for more than kMaxHosts names.
std::vector<std::string> expand_hostlist(std::string_view text);
// In the order given.
std::string compress_hostlist(const std::vector<std::string>& names);
// n2 comes before n10.
bool host_precedes(const std::string& name, const std::string& other);

}  // namespace cjs::slurm
