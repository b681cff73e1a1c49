# shellcheck shell=sh
# A built environment is ENTRY/env in the cache. The link ENTRY/whole is made last, and holds the number of its files,
# since a site may purge some. Bytecode comes and goes, and does not count.

software_count() { find "$1/env" -name __pycache__ -prune -o ! -type d -print | awk 'END { print NR }'; }

software_is_whole() { [ -h "$1/whole" ] && [ "$(software_count "$1" 2>/dev/null)" = "$(readlink "$1/whole")" ]; }
