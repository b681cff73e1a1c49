#include "mail/mail.hpp"

#include <unistd.h>

#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

#include "base/linux.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "process/process.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kSendmailLimitMs = 60'000;

struct Delivery {
  std::string sendmail;
  Process process;
  std::int64_t deadline_ms;
};

// The message is a file in memory, so a sendmail that does not read blocks no one, and one that outlives us has it all.
Delivery start_delivery(const std::string& sendmail, const std::vector<std::string>& recipients,
                        const std::string& headers_and_body) {
  const Fd message = memory_file("cjs-mail");
  write_all(message.get(), "To: " + one_line(join(recipients, ", ")) + "\n" + headers_and_body, "the message");
  lseek(message.get(), 0, SEEK_SET);
  std::vector<std::string> command{"/bin/sh", "-c", "exec \"$@\"", "sh", sendmail, "-oi", "--"};  // sh searches PATH
  command.insert(command.end(), recipients.begin(), recipients.end());
  return {sendmail, Process(command, message.get(), STDERR_FILENO, STDERR_FILENO),
          steady_milliseconds() + kSendmailLimitMs};
}

void await_delivery(Delivery delivery) {
  if (!delivery.process.ends_within(std::chrono::milliseconds(delivery.deadline_ms - steady_milliseconds()))) {
    delivery.process.signal_group(SIGKILL);
    delivery.process.ends_within(std::chrono::seconds(1));
    throw Error(delivery.sendmail + " hung, and was killed");
  }
  if (delivery.process.exit_status() != 0) throw Error(delivery.sendmail + " did not take it");
}

// One thread waits for them in turn, for as long as there are any.
class BackgroundDeliveries {
 public:
  void add(Delivery delivery) {
    const std::lock_guard lock(mutex_);
    if (deliveries_.empty()) std::thread([this] { await_all(); }).detach();
    deliveries_.push_back(std::move(delivery));
  }

 private:
  void await_all() {
    for (std::unique_lock lock(mutex_); !deliveries_.empty(); deliveries_.pop_front()) {
      Delivery oldest = std::move(deliveries_.front());
      lock.unlock();
      try {
        await_delivery(std::move(oldest));
      } catch (const Error& error) {
        log_line(std::string("mail: ") + error.what());
      }
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::deque<Delivery> deliveries_;
};

}  // namespace

void send_mail(const std::string& sendmail, const std::vector<std::string>& recipients,
               const std::string& headers_and_body) {
  await_delivery(start_delivery(sendmail, recipients, headers_and_body));
}

void send_mail_in_background(const std::string& sendmail, const std::vector<std::string>& recipients,
                             const std::string& headers_and_body) {
  static auto* const deliveries = new BackgroundDeliveries;  // never destroyed: its thread may run until we exit
  try {
    deliveries->add(start_delivery(sendmail, recipients, headers_and_body));
  } catch (const std::exception& error) {
    log_line(std::string("mail: ") + error.what());
  }
}

}  // namespace cjs
