// Records each job as it finishes, and answers `cjs report`.
#include "extension/extension.hpp"

#include <mutex>
#include <thread>

#include "base/attempt.hpp"
#include "base/text.hpp"
#include "pbs/listing.hpp"
#include "report/messages.hpp"
#include "report/page.hpp"
#include "report/use_store.hpp"

namespace cjs::report {
namespace {

class ReportExtension : public Extension {
 public:
  explicit ReportExtension(Services& services) : services_(services), path_(state_directory() + "/report.db") {
    services.serve("report", [this](Connection& caller) { caller.send(answer(caller.receive<ReportRequest>())); });
    std::thread([this] {
      std::this_thread::sleep_for(std::chrono::seconds(1));  // the command that started the core goes first
      attempt("report", [this] { catch_up(); });
    }).detach();
  }

  // A damaged record must not keep jobs from being settled. What it misses meanwhile is caught up with.
  void finished(const JobDetails& job) override {
    try {
      record(job);
    } catch (const Error& error) {
      std::call_once(complained_, [&] { log_line(std::string("report: ") + error.what()); });
    }
  }

 private:
  template <class Work>
  auto with_store(const Work& work) {
    const std::lock_guard lock(mutex_);
    if (!store_) store_.emplace(path_);
    return work(*store_);
  }

  bool has_tasks(const JobDetails& job) {
    const std::lock_guard lock(script_mutex_);
    if (last_script_.first != job.row.id.number) {
      const std::string script = services_.script(job.row.id.number) + join(job.spec.command, " ");
      last_script_ = {job.row.id.number, launches_tasks(script)};
    }
    return last_script_.second;
  }

  void record(const JobDetails& job) {
    if (!counts(job.row)) return;
    const bool tasks = has_tasks(job);
    with_store([&](UseStore& store) { store.record(job, tasks); });
  }

  // Finds the jobs that finished before there was a record, just before a power cut, or a moment ago.
  void catch_up() {
    Server& server = services_.server();
    const Seconds began = now();
    const std::vector<JobRow> rows = server.list({.finished = true});
    if (rows.empty()) return;
    const Seconds since = with_store([&](UseStore& store) { return std::min(store.caught_up_to(), began) - 1; });
    const RowVisitor visit = [&](const JobRow& row) {
      if (!counts(row) || row.ended < since || with_store([&](UseStore& store) { return store.has(row); })) return;
      if (const auto job = server.details(row.id)) record(*job);
    };
    for (const JobRow& row : rows) {
      visit(row);
      if (row.id.is_array() && row.started != 0 && (row.ended == 0 || row.ended >= since))
        for_each_subjob(server, {row.id}, visit);
    }
    with_store([&](UseStore& store) { store.set_caught_up_to(began); });
  }

  std::string answer(const ReportRequest& request) {
    catch_up();
    Summary summary;
    with_store([&](UseStore& store) {
      store.for_each([&](const Use& use) {
        const Month month = month_of(use.ended);
        if (month >= request.period.first && month <= request.period.last) summary.add(use, month);
      });
    });
    switch (request.form) {
      case ReportRequest::Form::json:
        return table_json(exact_table(summary, request.grouping));
      case ReportRequest::Form::csv:
        return table_csv(exact_table(summary, request.grouping));
      case ReportRequest::Form::html:
        return report_page(summary, user_name() + "@" + services_.server().name());
      case ReportRequest::Form::text:
        break;
    }
    return report_text(summary, request.grouping);
  }

  Services& services_;
  const std::string path_;
  std::once_flag complained_;
  std::mutex mutex_;
  std::optional<UseStore> store_;  // opened when first needed
  std::mutex script_mutex_;
  std::pair<std::int64_t, bool> last_script_;  // an array's is read once for a run of its subjobs
};

const ExtensionEntry kReportExtension([](Services& services) -> std::unique_ptr<Extension> {
  return std::make_unique<ReportExtension>(services);
});

}  // namespace
}  // namespace cjs::report
