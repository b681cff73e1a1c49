#include <fmt/format.h>

#include "bank/bank.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "mail/mail.hpp"

namespace cjs {
namespace {

bool is_local_user(const std::string& name) {
  const auto found = find_user(name);
  // In a container the caller may have only a number for a name.
  return (found && name == found->name) || name == user_name();
}

// In the background, so that a slow mail system delays no job.
void mail_notice(const std::string& sendmail, const Notice& notice) {
  log_line(fmt::format("bank: to {}: {}", notice.user, notice.text));
  send_mail_in_background(sendmail, {notice.user},
                          fmt::format("Subject: cjs: {}\n\n{}\n", one_line(notice.subject), notice.text));
}

}  // namespace

Bank::Surroundings real_surroundings(const std::function<std::string()>& sendmail) {
  return {now, is_local_user, [sendmail](const Notice& notice) { mail_notice(sendmail(), notice); }};
}

}  // namespace cjs
