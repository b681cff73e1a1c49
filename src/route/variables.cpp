// What of qsub -V goes along with a job.
#include <algorithm>

#include "base/text.hpp"
#include "job/values.hpp"
#include "route/rename.hpp"
#include "route/route.hpp"

namespace cjs {
namespace {

// A * stands for any text, at the start or the end of a name.
constexpr std::string_view kOfAnotherJob =
    "PBS_* QSUB_* SLURM_* SLURMD_* CJS_JOBID CJS_CLUSTER CJS_AGENT ENVIRONMENT NCPUS";
constexpr std::string_view kOfThisMachine =
    // Who and where.
    "HOME USER USERNAME LOGNAME SHELL MAIL HOST HOSTNAME HOSTTYPE MACHTYPE OSTYPE PWD OLDPWD SHLVL _ TMPDIR TMP TEMP "
    "SCRATCH WORK WORKDIR SUDO_* CJS_HOME CJS_CONFIG CUDA_VISIBLE_DEVICES "
    // The login session, its sockets and its terminal.
    "SSH_* GPG_* GNOME_* KDE_* DBUS_* XDG_* DISPLAY WAYLAND_DISPLAY XAUTHORITY SESSION_MANAGER KRB5CCNAME "
    "X509_USER_PROXY TERM TERM_* TERMCAP TERMINFO* COLORTERM TMUX* STY WINDOW WINDOWID VSCODE_* WSL* PS1 "
    "PROMPT_COMMAND "
    "ENV BASH_ENV ZDOTDIR LANG LANGUAGE LC_* http_proxy https_proxy ftp_proxy all_proxy no_proxy HTTP_PROXY "
    "HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY "
    // Software installed here.
    "PATH MANPATH INFOPATH CDPATH FPATH CPATH CLASSPATH PYTHONPATH PYTHONHOME PERL5LIB R_LIBS* GOPATH GOROOT "
    "JAVA_HOME CUDA_HOME CUDA_PATH *LIBRARY_PATH *_INCLUDE_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH LD_* DYLD_* "
    "VIRTUAL_ENV* CONDA_* _CONDA_* _CE_* MAMBA_* PYENV_* SPACK_* MODULEPATH* MODULESHOME MODULES_* __MODULES_* "
    "MODULE_VERSION* LOADEDMODULES* _LMFILES_* LMOD_* __LMOD_* _ModuleTable*";
// They may hold passwords, and packages are fetched here.
constexpr std::string_view kOfPackageIndexes =
    "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_PROXY PIP_CONFIG_FILE UV_INDEX* UV_DEFAULT_INDEX "
    "UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_PUBLISH_* UV_GITHUB_TOKEN UV_PYTHON* UV_PROJECT_ENVIRONMENT UV_CACHE_DIR "
    "UV_CONFIG_FILE POETRY_HTTP_BASIC_* POETRY_PYPI_TOKEN_* PDM_PYPI_* TWINE_* ANACONDA_API_TOKEN BINSTAR_API_TOKEN";

bool matches_any(const std::string& name, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    if (pattern.ends_with('*')) return name.starts_with(pattern.substr(0, pattern.size() - 1));
    return pattern.starts_with('*') ? name.ends_with(pattern.substr(1)) : name == pattern;
  });
}

}  // namespace

StringMap variables_for(const ClusterConfig& cluster, const JobSpec& job) {
  static const auto of_another_job = split_words(kOfAnotherJob);
  static const auto of_this_machine = split_words(std::string(kOfThisMachine) + " " + std::string(kOfPackageIndexes));
  StringMap result = job.variables;
  for (const auto& [name, value] : job.exported) {
    const bool stays =
        matches_any(name, of_another_job) || (!cluster.login.is_local() && matches_any(name, of_this_machine));
    // Bash's exported functions have names such as BASH_FUNC_module%%.
    if (is_identifier(name) && !stays) result.emplace(name, value);
  }
  for (auto& [name, value] : result) value = with_site_paths(cluster, value);
  return result;
}

}  // namespace cjs
