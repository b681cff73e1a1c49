// Mail through this machine's sendmail, which is killed if it hangs for a minute. Its complaints go to our log.
#pragma once

#include <string>
#include <vector>

namespace cjs {

// Adds the To: header. Blocks, and throws Error unless sendmail takes the message.
void send_mail(const std::string& sendmail, const std::vector<std::string>& recipients,
               const std::string& headers_and_body);

// As send_mail(), but returns once sendmail has started, and only logs a failure.
void send_mail_in_background(const std::string& sendmail, const std::vector<std::string>& recipients,
                             const std::string& headers_and_body);

}  // namespace cjs
