#!/usr/bin/env bash
# Makes each mistake that a file describes, and checks the compiler's error.
# Usage: check.sh FILE COMPILER FLAG...
#
# The file itself compiles. In it, each function that starts a line with `void` holds one case:
#   // wrong: the statement with the mistake
#   // says: words that the `error:` line must hold | more words
#   the same statement without the mistake, on one line
# An optional `// frames: N` allows for N frames of the user's own templates.
set -euo pipefail
file=$1
compiler=$2
shift 2
export LC_ALL=C
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$compiler" "$@" -fsyntax-only "$file"

# Without a precompiled header, nearly all of the time would go to parsing the library.
sed -n '/^#include/p' "$file" >"$work/headers.hpp"
"$compiler" "$@" -x c++-header "$work/headers.hpp" -o "$work/headers.hpp.gch"

failures=0
cases=$(sed -n 's/^void \([a-z0-9_]*\)().*/\1/p' "$file")
for name in $cases; do
  source=$work/$name.cpp
  {
    sed '/^void /,$d' "$file" | grep -v '^#include'
    sed -n "/^void $name()/,/^}/p" "$file"
  } >"$work/twin"
  awk '/\/\/ wrong: /{sub(/\/\/ wrong: /, ""); print $0 "  // here"; pending = 1; next}
       pending && !/^ *\/\//{pending = 0; next} {print}' "$work/twin" >"$source"
  line=$(grep -n '// here$' "$source" | cut -d: -f1)
  frames=$(sed -n 's|.*// frames: ||p' "$source")

  "$compiler" "$@" -fsyntax-only -include "$work/headers.hpp" "$source" 2>&1 |
    grep -v 'from .*/headers.hpp:' >"$work/error" || true # a user's file has no such header
  problems=()
  (($(grep -c ': error: ' "$work/error") == 1)) || problems+=("not exactly one error")
  (($(wc -l <"$work/error") <= 15 + 3 * ${frames:-0})) || problems+=("too many lines")
  (($(wc -c <"$work/error") <= 2500 + 500 * ${frames:-0})) || problems+=("too many bytes")
  grep -q "$name.cpp:$line:" "$work/error" || problems+=("the user's line is missing")
  IFS='|' read -ra phrases < <(sed -n 's|.*// says: ||p' "$source" | sed 's/ | /|/g')
  for phrase in "${phrases[@]}"; do
    grep ': error: ' "$work/error" | grep -qF -- "$phrase" || problems+=("it does not say $phrase")
  done

  if ((${#problems[@]} > 0)); then
    printf '%s: %s\n' "$name" "${problems[*]/%/;}"
    head -c 6000 "$work/error"
    failures=$((failures + 1))
  fi
done
echo "$(wc -w <<<"$cases") misuses, $failures with a poor error"
[[ -n $cases ]] && ((failures == 0))
