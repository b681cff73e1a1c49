#include "software/wheel.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <clocale>
#include <filesystem>
#include <memory>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "software/installed.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

class ZipWriter {
 public:
  explicit ZipWriter(std::string path) : path_(std::move(path)) {
    // libarchive marks a name as UTF-8 only where that is the locale's character set.
    if (locale_ != nullptr) uselocale(locale_);
    check(archive_write_set_format_zip(archive_.get()) == ARCHIVE_OK);
    archive_write_set_options(archive_.get(), "zip:compression-level=1");
    check(archive_write_open_filename(archive_.get(), path_.c_str()) == ARCHIVE_OK);
  }
  ZipWriter(const ZipWriter&) = delete;
  ZipWriter& operator=(const ZipWriter&) = delete;
  ~ZipWriter() {
    uselocale(LC_GLOBAL_LOCALE);
    if (locale_ != nullptr) freelocale(locale_);
  }

  void begin(const std::string& name, std::int64_t size, bool is_program) {
    constexpr Seconds kAnyTime = 1'000'000'000;
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_copy_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), S_IFREG | (is_program ? 0755 : 0644));
    archive_entry_set_mtime(entry.get(), kAnyTime, 0);
    archive_entry_set_size(entry.get(), size);
    check(archive_write_header(archive_.get(), entry.get()) >= ARCHIVE_WARN);
  }
  void write(std::string_view bytes) {
    check(bytes.empty() || archive_write_data(archive_.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  }
  void close() { check(archive_write_close(archive_.get()) == ARCHIVE_OK); }

 private:
  void check(bool succeeded) const {
    const char* cause = archive_error_string(archive_.get());
    if (!succeeded) throw Error(fmt::format("cannot write {}: {}", path_, cause != nullptr ? cause : "out of memory"));
  }

  std::string path_;
  locale_t locale_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_write_new(), archive_write_free};
};

// The installer writes these anew, for the Python there.
std::set<std::string> generated_scripts(const std::string& entry_points) {
  std::set<std::string> names;
  bool are_scripts = false;
  for (const std::string& line : split(entry_points, '\n')) {
    if (trim(line).starts_with('[')) are_scripts = trim(line) == "[console_scripts]" || trim(line) == "[gui_scripts]";
    if (are_scripts && contains(line, "=")) names.emplace(trim(line.substr(0, line.find('='))));
  }
  return names;
}

// "#!python" is a wheel's word for the Python that it is installed for. A long path takes three lines, through sh.
std::string for_any_python(const std::string& script) {
  constexpr std::string_view kThroughSh = "#!/bin/sh\n'''exec' ";
  const std::size_t end =
      script.find('\n', script.starts_with(kThroughSh) ? script.find('\n', kThroughSh.size()) + 1 : 0);
  const bool names_python = script.starts_with("#!/") && contains(script.substr(0, end), "/bin/python");
  return names_python && end != std::string::npos ? "#!python" + script.substr(end) : script;
}

}  // namespace

std::string wheel_name(const PythonPackage& package) {
  std::array<std::set<std::string>, 3> parts;
  for (const std::string& tag : package.tags) {
    const std::vector<std::string> words = split(tag, '-');
    for (std::size_t part = 0; part < std::min(words.size(), parts.size()); ++part) {
      for (const std::string& each : split(words[part], '.')) parts.at(part).insert(each);
    }
  }
  std::string name =
      replace_all(replace_all(package.name, "-", "_"), ".", "_") + "-" + replace_all(package.version, "-", "_");
  for (const std::set<std::string>& part : parts) name += "-" + join({part.begin(), part.end()}, ".");
  return name + ".whl";
}

void pack_wheel(const std::string& prefix, const std::string& site, const PythonPackage& package,
                const std::string& wheel) {
  constexpr std::int64_t kMaxTextBytes = 4 << 20;
  const std::string info = site + "/" + package.info;
  const std::string data = package.info.substr(0, package.info.rfind('.')) + ".data";
  std::set<std::string> scripts = generated_scripts(text_if_there(info + "/entry_points.txt"));
  std::map<std::string, std::string> files;
  for (const RecordedFile& file : parse_record(text_if_there(info + "/RECORD"))) {
    const std::string path = path_from(site, file.path);
    std::error_code gone;
    if (!is_within(path, prefix) || !is_within(std::filesystem::canonical(path, gone).string(), prefix)) continue;
    if (parent_of(path) == prefix + "/bin") {
      if (!scripts.contains(name_of(path))) files[data + "/scripts/" + name_of(path)] = path;
    } else {
      files[is_within(path, site) ? path_below(site, path) : data + "/data/" + path_below(prefix, path)] = path;
    }
  }
  ZipWriter zip(wheel);
  std::string record;
  for (const auto& [name, path] : files) {
    const Fd input(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat status {};
    if (!input || fstat(input.get(), &status) != 0) throw_errno(path);
    if (!S_ISREG(status.st_mode)) continue;
    const bool is_script = name.starts_with(data + "/scripts/");
    const bool is_program = (status.st_mode & S_IXUSR) != 0;
    if (status.st_size < kMaxTextBytes && (is_script || (package.is_editable && !contains(name, "/")))) {
      const std::string old = read_some(input.get(), status.st_size, path);
      const std::string text = is_script ? for_any_python(old) : importing_from_copy(name, old);
      zip.begin(name, std::ssize(text), is_program);
      zip.write(text);
    } else {
      zip.begin(name, status.st_size, is_program);
      read_blocks(input.get(), status.st_size, path, [&](std::string_view block) { zip.write(block); });
    }
    record +=
        (name.find_first_of(",\"") == std::string::npos ? name : '"' + replace_all(name, "\"", "\"\"") + '"') + ",,\n";
  }
  record += package.info + "/RECORD,,\n";
  zip.begin(package.info + "/RECORD", std::ssize(record), false);
  zip.write(record);
  zip.close();
}

}  // namespace cjs
