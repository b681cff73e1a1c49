#include "mail/mail.hpp"

#include <catch2/catch.hpp>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"

namespace cjs::test {

TEST_CASE("sendmail is given the recipients and the whole message") {
  const std::string sendmail = std::filesystem::temp_directory_path() / ("cjs-mail-test-" + random_hex(8));
  write_file(sendmail, "#!/bin/sh\n{ echo \"$*\"; cat; } >\"$0.got\"\n", 0700);
  const std::string rest = "Subject: hello\n\n" + std::string(200'000, 'x');
  send_mail(sendmail, {"ann", "bob"}, rest);
  CHECK(read_file(sendmail + ".got") == "-oi -- ann bob\nTo: ann, bob\n" + rest);
  std::filesystem::remove(sendmail + ".got");
  std::filesystem::remove(sendmail);
}

TEST_CASE("a sendmail that fails is an error") {
  CHECK_THROWS_WITH(send_mail("false", {"ann"}, "\n"), "false did not take it");
}

}  // namespace cjs::test
