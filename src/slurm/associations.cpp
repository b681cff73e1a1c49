// sacctmgr and sshare, which tools ask about accounts. Only the sites know those, and judge them when a job arrives.
#include <fmt/format.h>

#include "base/text.hpp"
#include "slurm/account_table.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

// With no rows, any name will do for a column.
void print_empty_table(Call& call, const Options& options, const Words& chosen) {
  std::vector<AccountField> fields;
  for (const std::string_view item : chosen) fields.push_back({item.substr(0, item.find('%')), 10});
  AccountTable(call, options, fields, chosen).print_titles();
}

void print_cluster_table(Call& call, const Options& options, const Words& chosen) {
  const AccountTable table(call, options, {{"Cluster", 10}}, chosen);
  table.print_titles();
  for (const ClusterView& cluster : call.clusters()) table.print_row([&](std::size_t) { return cluster.name; });
}

}  // namespace

void run_sacctmgr(Call& call) {
  const Options options(call,
                        "i,immediate n,noheader p,parsable P,parsable2 Q,quiet r,readonly s,associations v,verbose");
  const Words& words = options.operands();
  if (words.size() < 2 || !(abbreviates(words[0], "list") || abbreviates(words[0], "show", 2)))
    throw Error("under cjs it can only list; ask on a cluster itself");
  std::optional<Words> chosen;
  for (const std::string& word : words) {
    if (lower(word).starts_with("format=")) chosen = split(word.substr(word.find('=') + 1), ',');
  }
  if (abbreviates(words[1], "clusters", 2))
    return print_cluster_table(call, options, chosen.value_or(Words{"Cluster"}));
  for (const auto& [entity, usual] : StringMap{{"accounts", "Account,Descr,Org"},
                                               {"associations", "Cluster,Account,User,Partition,QOS"},
                                               {"qos", "Name,Priority"},
                                               {"users", "User,Account"}}) {
    if (abbreviates(words[1], entity)) return print_empty_table(call, options, chosen.value_or(split(usual, ',')));
  }
  throw Error(fmt::format("cjs keeps no list of {}; ask on a cluster itself", one_line(words[1])));
}

void run_sshare(Call& call) {
  const Options options(call,
                        "A,accounts: a,all l,long M,clusters: m,partition n,noheader o,format: p,parsable P,parsable2 "
                        "u,users: U,Users v,verbose");
  print_empty_table(call, options, options.list("format").value_or(Words{"Account", "User", "RawShares", "FairShare"}));
}

}  // namespace cjs::slurm
