# shellcheck shell=sh
# Defines file_facts and tree_facts (see link/link.hpp), for login and compute nodes alike.

cjs_choose_facts() {
  case $(LC_ALL=C stat -c '%f %.9Y' / 2>/dev/null) in
    4???\ *[0-9].?????????) cjs_facts=gnu ;;
    4???\ *) cjs_facts=busybox ;;
    *) cjs_facts=perl ;;
  esac
}

# Runs its arguments, which print busybox's dates, and keeps only the nanoseconds of those. Fails if either fails.
cjs_shorten_dates() {
  cjs_date='\([^ ]*\) [^ ]* [^ .]*\([^ ]*\) [^ ]*'
  {
    cjs_failed=$({
      { TZ=UTC0 "$@" || echo yes >&4; } |
        LC_ALL=C sed "s|^//\\([^ ]* [^ ]*\\) $cjs_date $cjs_date |\\1 \\2\\3 \\4\\5 |" >&3
    } 4>&1) && [ -z "$cjs_failed" ]
  } 3>&1
}

# With a directory, all below it; otherwise the paths on standard input.
cjs_perl_facts() {
  perl -e 'use File::Find;
    my $lstat = eval { require Time::HiRes; Time::HiRes->can("lstat") } || sub { lstat $_[0] };
    my $failed = 0;
    $SIG{__WARN__} = sub { print STDERR @_; $failed = 1 };
    sub facts {
      my @s = $lstat->($_) or return warn "$_: $!\n";
      printf "%x %s %.9f %s-%.9f %s//\n", @s[2, 7, 9, 1, 10], $_;
    }
    if (@ARGV) { use warnings; my $top; find({no_chdir => 1, wanted => sub { facts if $top++ }}, @ARGV) }
    else { $/ = "\0"; while (<STDIN>) { chomp; facts } }
    exit(!close(STDOUT) || $failed)' -- "$@"
}

# Runs its arguments with a stat command appended, and after that the words in cjs_after.
cjs_with_stat() {
  # shellcheck disable=SC2086
  case $cjs_facts in
    gnu) LC_ALL=C "$@" stat -c '%f %s %.9Y %i-%.9Z %n//' -- $cjs_after ;;
    *) cjs_shorten_dates "$@" stat -c '//%f %s %Y %y %i-%Z %z %n//' -- $cjs_after ;;
  esac
}

file_facts() {
  [ -n "${cjs_facts-}" ] || cjs_choose_facts
  cjs_after=
  # For a few, one process will do.
  if [ "$cjs_facts" = gnu ] && [ $# -le 16 ]; then
    for cjs_path; do
      shift
      if [ -e "$cjs_path" ] || [ -L "$cjs_path" ]; then set -- "$@" "$cjs_path"; fi
    done
    [ $# = 0 ] || LC_ALL=C stat -c '%f %s %.9Y %i-%.9Z %n//' -- "$@"
    return
  fi
  for cjs_path; do
    if [ -e "$cjs_path" ] || [ -L "$cjs_path" ]; then printf '%s\000' "$cjs_path"; fi
  done | if [ "$cjs_facts" = perl ]; then cjs_perl_facts; else cjs_with_stat xargs -0 -r; fi
}

tree_facts() {
  [ -n "${cjs_facts-}" ] || cjs_choose_facts
  cjs_after='{} +'
  if [ "$cjs_facts" = perl ]; then cjs_perl_facts "$1"; else cjs_with_stat find "$1" -mindepth 1 -exec; fi
}
