#include "route/launch.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "base/text.hpp"
#include "route/shell_scan.hpp"
#include "route/shell_values.hpp"

namespace cjs {
namespace {

using Arguments = std::span<const std::string>;

constexpr std::int64_t kMostRanks = 100'000'000;

// Each list has a blank at both ends.
constexpr std::string_view kLaunchers =
    " mpirun mpiexec mpiexec_mpt mpirun_rsh orterun prterun aprun srun ibrun mpprun horovodrun torchrun ";
constexpr std::string_view kLaunchPrefixes = " command env eval exec nice nohup stdbuf time timeout ";
constexpr std::string_view kGpuPrograms = " deepspeed nvidia-smi ";
constexpr std::string_view kRankOptions = " -n -np --n --np --ntasks --pes ";
constexpr std::string_view kNodeRankOptions =
    " -N -ppn --ppn -perhost -npernode --npernode -nnp --pes-per-node --ntasks-per-node --nproc_per_node "
    "--nproc-per-node ";
constexpr std::string_view kThreadOptions = " -d --depth --cpus-per-pe --cpus-per-task ";
// With these the script says that ranks may share a CPU.
constexpr std::string_view kSharingOptions = " --oversubscribe -oversubscribe --overcommit -O --use-hwthread-cpus -j ";
// Other options whose value is no number, and so could be taken for the program.
constexpr std::string_view kTextOptions =
    " -f -H -host --host -hosts --hosts -hostfile --hostfile -machinefile --machinefile -x -envlist -genvlist --env "
    "-wdir --wdir -bind-to --bind-to -map-by --map-by --rank-by --cpu-bind -cc -binding -bootstrap -launcher -iface "
    "--prefix -ve -o -e -J -p -w --mpi --gres ";
constexpr std::string_view kPairOptions = " -mca --mca -genv -env ";

// "mpiexec" of /opt/bin/mpiexec.hydra.
std::string program_name(const std::string& word) {
  const std::string name = name_of(word);
  return name.ends_with(".sh") ? name : name.substr(0, name.find('.'));
}

std::int64_t count_of(const std::string& text) {
  return std::clamp<std::int64_t>(parse_integer(text).value_or(0), 0, kMostRanks);
}

// Such as $NQSV_MPIOPTS, as against $PROGRAM.
bool may_be_options(const std::string& word) {
  const std::string name = lower(word);
  return word[0] == ShellValues::kUnknown && (contains(name, "opt") || contains(name, "arg") || contains(name, "flag"));
}

struct Start {
  Launch launch;
  bool may_share_cpus = false;
  bool is_unclear = false;  // it has a count that cannot be worked out
};

void read_launch_option(const std::string& name, const std::string& value, Start& start) {
  Launch& launch = start.launch;
  const bool is_srun = launch.program == "srun";
  const auto set = [&](std::int64_t& count) {
    count = count_of(value);
    start.is_unclear = start.is_unclear || count == 0;
  };
  if (is_word_among(name, kRankOptions)) set(launch.ranks);
  if (is_word_among(name, kNodeRankOptions) && !(is_srun && name == "-N")) set(launch.ranks_per_node);
  if (is_srun ? name == "-c" || name == "--cpus-per-task" : is_word_among(name, kThreadOptions))
    launch.threads = count_of(value);
  const auto parts = split(value, ':');
  if (name.ends_with("-map-by") && parts.size() > 2 && parts[0] == "ppr" && parts[2] == "node")
    launch.ranks_per_node = count_of(parts[1]);
  const bool shares = is_word_among(name, kSharingOptions) || contains(lower(value), ":oversubscribe");
  start.may_share_cpus = start.may_share_cpus || (shares && value != "1");
}

// The options before the program; what follows is the program's own.
void read_launch_options(Arguments words, Start& start) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (may_be_options(word)) continue;
    if (!word.starts_with('-')) return;
    const std::string next = at + 1 < words.size() ? words[at + 1] : "";
    if (const auto equals = word.find('='); equals != std::string::npos) {
      read_launch_option(word.substr(0, equals), word.substr(equals + 1), start);
    } else if (word.size() > 2 && parse_integer(word.substr(2))) {
      read_launch_option(word.substr(0, 2), word.substr(2), start);
    } else if (is_word_among(word, kPairOptions)) {
      at += contains(next, "=") ? 1 : 2;
    } else {
      const auto is_named = [&](std::string_view list) { return is_word_among(word, list); };
      const bool has_value = parse_integer(next) || is_named(kRankOptions) || is_named(kNodeRankOptions) ||
                             is_named(kThreadOptions) || is_named(kTextOptions) || word == "-c";
      read_launch_option(word, has_value ? next : "", start);
      if (has_value) ++at;
    }
  }
}

// `mpirun -n 2 a : -n 6 b` starts eight.
Start read_start(Arguments words) {
  Start whole{{.program = program_name(words[0])}};
  for (auto part = words.begin(); part != words.end();) {
    const auto end = std::find(part + 1, words.end(), ":");
    const std::int64_t before = std::exchange(whole.launch.ranks, 0);
    read_launch_options({part + 1, end}, whole);
    whole.launch.ranks = std::min(whole.launch.ranks + before, kMostRanks);
    part = end;
  }
  return whole;
}

// As at Argonne and NASA, which give nothing less than a node.
bool names_kind_of_node(const Resources& resources) {
  const auto names_kind = [](const Chunk& chunk) {
    return chunk.other.contains("system") || chunk.other.contains("model");
  };
  return resources.other.contains("filesystems") || std::ranges::any_of(resources.chunks, names_kind);
}

class LaunchFinder {
 public:
  explicit LaunchFinder(const JobSpec& job)
      : resources_(job.resources),
        leaves_size_(std::ranges::any_of(resources_.chunks, &Chunk::default_cpus)),
        values_(variables_of(job), [this](std::string_view command) { return count_in_node_file(command); }) {}

  void look_at(const std::string& script, const ShellCommand& command) {
    std::vector<std::string_view> written;
    for (const ShellWord& word : command.words)
      written.push_back(std::string_view(script).substr(word.begin, word.end - word.begin));
    const std::vector<std::string> words = values_.run(written, command.certain);
    if (words.empty()) return;
    for (const std::size_t i : module_words(command).loaded) {
      uses_gpus_ = uses_gpus_ || lower(command.words[i].text).starts_with("cuda");
    }
    uses_gpus_ =
        uses_gpus_ || is_word_among(program_name(words[0]), kGpuPrograms) || (std::ranges::count(words, "--nv") > 0);
    const auto found = std::ranges::find_if(
        words, [](const std::string& word) { return is_word_among(program_name(word), kLaunchers); });
    if (found == words.end() || (found != words.begin() && !is_word_among(program_name(words[0]), kLaunchPrefixes)))
      return;
    note(read_start({found, words.end()}), command.plain);
  }

  Launch launch() const {
    // Of those in branches only one need run, and a script that names its size is believed.
    Launch launch = in_branches_ && leaves_size_ && in_branches_->ranks > most_.ranks ? *in_branches_ : most_;
    if (launch.program.empty() && in_branches_) launch.program = in_branches_->program;
    launch.threads = std::max(launch.threads, values_.number("OMP_NUM_THREADS"));
    return launch;
  }
  bool is_unclear() const { return is_unclear_; }
  bool uses_gpus() const { return uses_gpus_; }

 private:
  static std::int64_t written_cpus(const Chunk& chunk) { return chunk.default_cpus ? 1 : chunk.cpus; }

  static StringMap variables_of(const JobSpec& job) {
    StringMap variables = job.variables;
    variables.insert(job.exported.begin(), job.exported.end());
    if (!job.variables.contains("OMP_NUM_THREADS")) variables.erase("OMP_NUM_THREADS");  // this machine's
    std::int64_t cpus = 0;
    for (const Chunk& chunk : job.resources.chunks) cpus += chunk.count * written_cpus(chunk);
    variables["NCPUS"] = variables["PBS_NUM_PPN"] = std::to_string(written_cpus(job.resources.chunks.at(0)));
    variables["PBS_NP"] = variables["PBS_NCPUS"] = std::to_string(cpus);
    variables["PBS_NUM_NODES"] = variables["SLURM_NNODES"] = variables["SLURM_JOB_NUM_NODES"] =
        std::to_string(job.resources.chunk_count());
    return variables;
  }

  std::optional<std::int64_t> count_in_node_file(std::string_view command) const {
    if (!contains(command, "PBS_NODEFILE") || !contains(command, "wc ")) return std::nullopt;
    if (contains(command, "uniq") || contains(command, "sort -u")) {
      return is_node_each() ? std::optional(resources_.chunk_count()) : std::nullopt;
    }
    std::int64_t lines = 0;
    for (const Chunk& chunk : resources_.chunks)
      lines += chunk.count * (chunk.ranks > 0 ? chunk.ranks : resources_.totals ? written_cpus(chunk) : 1);
    return lines;
  }

  bool is_node_each() const {
    return leaves_size_ || resources_.chunk_count() == 1 || contains(resources_.place, "scatter");
  }

  void note(Start start, bool certain) {
    Launch& launch = start.launch;
    if (launch.ranks == 0 && is_node_each()) launch.ranks = launch.ranks_per_node * resources_.chunk_count();
    is_unclear_ = is_unclear_ || (start.is_unclear && launch.ranks == 0);
    if (start.may_share_cpus || values_.number("OMPI_MCA_rmaps_base_oversubscribe") > 0) {
      is_unclear_ = is_unclear_ || launch.ranks > resources_.chunk_count();
      launch.ranks = launch.ranks_per_node = 0;
    }
    if (certain && (most_.program.empty() || launch.ranks > most_.ranks)) most_ = launch;
    if (!certain && (!in_branches_ || launch.ranks < in_branches_->ranks)) in_branches_ = launch;
  }

  const Resources& resources_;
  bool leaves_size_;
  ShellValues values_;
  Launch most_;
  std::optional<Launch> in_branches_;  // the least
  bool is_unclear_ = false;
  bool uses_gpus_ = false;
};

}  // namespace

void read_launch(JobSpec& job) {
  if (job.script.empty() && job.command.empty()) return;  // a stored job, whose script is kept apart
  Resources& resources = job.resources;
  const std::string command = sh_words(job.command);
  const std::string& script = job.command.empty() ? job.script : command;
  // NQSV has no default size of its own: each queue has one.
  const bool is_nqsv = job.dialect == Dialect::nqsv;
  const bool names_nothing = !resources.sized && !resources.totals && resources.chunks == Resources().chunks;
  if (names_nothing && is_nqsv) resources.chunks[0].default_cpus = true;

  LaunchFinder finder(job);
  for (const ShellCommand& each : scan_commands(script)) finder.look_at(script, each);
  Launch launch = finder.launch();
  launch.reads_node_file = contains(script, "PBS_NODEFILE");
  if (names_nothing && launch.ranks > 1) resources.chunks[0].default_cpus = true;

  const bool leaves_size = !resources.totals && std::ranges::any_of(resources.chunks, &Chunk::default_cpus);
  const bool names_queue = std::ranges::any_of(job.destinations, [](const auto& to) { return !to.queue.empty(); });
  const bool hides_ranks = finder.is_unclear() && resources.total(&Chunk::ranks) == 0;
  resources.whole_nodes =
      leaves_size && (hides_ranks || names_kind_of_node(resources) || launch.program == "aprun" ||
                      (finder.uses_gpus() && resources.total(&Chunk::gpus) == 0) ||
                      (is_nqsv && (names_queue || !launch.program.empty())) || job.variables.contains("RTYPE"));
  // Jobs that differ in nothing else share their routes.
  resources.launch = leaves_size || !launch.program.empty() ? launch : Launch{};
}

}  // namespace cjs
