// The tables of sacct, sacctmgr and sshare.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "slurm/options.hpp"

namespace cjs::slurm {

struct AccountField {
  enum class Excess { marked, cut, kept };  // what becomes of a value that is too wide
  std::string_view name;
  int width = 0;  // negative: aligned to the left
  Excess excess = Excess::marked;
};

class AccountTable {
 public:
  // Each of `chosen` is ALL, or NAME[%WIDTH] with any beginning of a name. It reads the options noheader, parsable,
  // parsable2 and delimiter. Throws Error.
  AccountTable(Call& call, const Options& options, const std::vector<AccountField>& fields, const Words& chosen);

  void print_titles() const;
  // `text` is given the place of a field among all that there are.
  void print_row(const std::function<std::string(std::size_t)>& text) const;

 private:
  struct Column : AccountField {
    std::size_t field = 0;
  };
  void print_cells(const std::function<std::string(const Column&)>& cell) const;

  Call& call_;
  std::vector<Column> columns_;
  bool has_titles_;
  bool is_parsable_;
  bool ends_with_delimiter_;
  std::string delimiter_;
};

}  // namespace cjs::slurm
