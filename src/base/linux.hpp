// All that cjs needs of Linux beyond POSIX. A port to another system starts with linux.cpp.
#pragma once

#include <sys/types.h>

#include <ctime>
#include <optional>
#include <string>

#include "base/system.hpp"

namespace cjs {

// The file that this process was started from, past any symbolic links.
std::string program_path();

// Unlike the steady clock, this one counts the time for which the machine slept.
double seconds_since_boot();

// Closes all but the first three, whatever their flags, or has exec do so. Makes only system calls, so a threaded
// program's child may use it.
enum class Closing { now, on_exec };
void close_other_descriptors(Closing when);

// A name by which this process, or another of its user's, reaches what `fd` has open.
std::string own_path_of(const Fd& fd);
std::string shared_path_of(const Fd& fd);

// An empty file that needs no disk, and may be executed. Throws Error.
Fd memory_file(const char* label);

// A flag of open(), for a directory that we may search but not read.
extern const int kOpenToSearch;

// As renameat(), from a path. They fail with EINVAL, ENOSYS or EOPNOTSUPP where the file system cannot do it.
int rename_unless_taken(const std::string& from, int directory, const std::string& name);
int exchange_names(const std::string& from, int directory, const std::string& name);

// As fsync(), for the whole file system that `fd` is on.
int sync_file_system(int fd);

// Nothing if the kernel or the file system does not say.
std::optional<timespec> time_of_birth(const std::string& path);

// Whether a process has the file open for writing. Only local file systems tell.
bool is_being_written(const std::string& path);

// Of a Unix socket.
std::optional<uid_t> user_of_peer(int socket);
bool peer_has_hung_up(int socket);

}  // namespace cjs
