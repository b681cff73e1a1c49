#include "daemon/services.hpp"

#include <utility>

#include "base/text.hpp"
#include "daemon/admission.hpp"

namespace cjs {
namespace {

void serve_in(TaskQueue& pool, Connection connection, Handler handler) {
  pool.post([caller = std::make_shared<Connection>(std::move(connection)), handler = std::move(handler)] {
    try {
      try {
        handler(*caller);
      } catch (const Disconnected&) {
        return;
      } catch (const Error& error) {
        caller->send_error(error);
      } catch (const std::exception& error) {
        log_line(error.what());
        caller->send_error(Error(error.what()));
      }
    } catch (const Error&) {
      return;  // no one is left to tell
    }
  });
}

}  // namespace

void CoreServices::answer(Connection caller) {
  serve_in(brief_, std::move(caller), [this](Connection& greeted) {
    const auto hello = greeted.receive<Hello>();
    if (hello.protocol != kProtocolVersion && hello.verb != "stop") {
      throw Error("the core that runs is of another version of cjs; `cjs stop` ends it, and loses nothing");
    }
    if (!hello.successor.release.empty() && hello.successor <= age_) return;
    daemon_.is_ready.wait(false);
    if (daemon_.stopping) return;
    // Cron has no $CJS_CONFIG, and does not mean by that to choose the default files. Someone who submits a job does.
    config_files.refresh(!hello.config.empty() || hello.verb == "submit" ? std::optional(hello.config) : std::nullopt);
    if (!hello.ssh_agent.empty())
      daemon_.post([this, agent = hello.ssh_agent] { daemon_.executor().use_ssh_agent(agent); });
    const auto handler = handlers_.find(hello.verb);
    if (handler == handlers_.end()) throw Error("the core knows no request named " + one_line(hello.verb));
    greeted.send(age_);
    const bool is_brief = hello.verb == "wait" || hello.verb == "details" || hello.verb == "resolve" ||
                          hello.verb == "overview" || hello.verb == "stop" || hello.verb == "pbs";
    is_brief ? handler->second(greeted)
             : serve_in(hello.verb == "submit" ? submitting_ : lasting_, std::move(greeted), handler->second);
  });
}

void CoreServices::resume(Connection caller, Handler handler) {
  serve_in(brief_, std::move(caller), std::move(handler));
}

void CoreServices::serve(const std::string& verb, Handler handler) { handlers_.emplace(verb, std::move(handler)); }

std::shared_ptr<const Config> CoreServices::config() { return daemon_.config(); }

std::string CoreServices::script(std::int64_t number) {
  return daemon_.call([&] { return daemon_.store().script(number); });
}

std::string CoreServices::store_id() {
  return daemon_.call([&] { return daemon_.state().store_id; });
}

JobId CoreServices::submit(const JobSpec& job, const std::string& key) {
  daemon_.is_ready.wait(false);  // an extension's thread may get here while later extensions are still being made
  return admit(daemon_, {job}, key).id;
}

void CoreServices::forget_configuration(const std::string& work) {
  daemon_.call([&] { daemon_.store().set_setting("configuration of " + work, ""); });
}

std::uint64_t CoreServices::await_change(std::uint64_t seen, std::chrono::milliseconds limit) {
  std::uint64_t generation = seen;
  daemon_.await(limit, [&] { return (generation = daemon_.generation) != seen || daemon_.stopping; });
  return generation;
}

Funding CoreServices::meter(const MeteredWork& work) {
  daemon_.is_ready.wait(false);
  Funding funding{.hosts = work.hosts};
  for (const auto& extension : daemon_.extensions) extension->meter(work, funding);
  return funding;
}

std::map<std::string, Survey> CoreServices::surveys() {
  return daemon_.call([&] {
    std::map<std::string, Survey> found;
    for (const ClusterConfig& cluster : daemon_.state().configuration.config->clusters) {
      if (const auto& survey = daemon_.state().cluster(cluster.name).facts.survey) found[cluster.name] = *survey;
    }
    return found;
  });
}

std::shared_ptr<Link> CoreServices::link(const std::string& cluster) {
  return daemon_.call([&] { return daemon_.executor().link_for(daemon_.state().cluster(cluster).config->login); });
}

Endpoint CoreServices::endpoint(const std::string& cluster) { return daemon_.client_named(cluster)->endpoint(); }

std::int64_t CoreServices::use_host(const std::string& cluster, HostUse use) {
  return daemon_.call([&] {
    daemon_.state().cluster(cluster);  // it throws if there is none
    daemon_.step(engine::UseHost{cluster, use});
    std::int64_t staying = 0;
    for (const auto& [id, job] : daemon_.state().jobs.active()) {
      const auto is_there = [&](const race::Copy& copy) {
        return copy.allocation.cluster == cluster && copy.phase <= race::Phase::won;
      };
      if (!job.race.rerunnable) staying += std::ranges::count_if(job.race.copies, is_there);
    }
    return staying;
  });
}

}  // namespace cjs
