#!/usr/bin/env bash
# Installs the project in each of the three ways, then uses each installation with the sources and builds gone.
# It leaves the optimised library in target/optimised.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
scratch=$work/scratch

# What is tested is what gets installed, not its speed. The three builds share their dependencies.
export CARGO_TARGET_DIR=$scratch/target CARGO_PROFILE_RELEASE_OPT_LEVEL=0
export CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 CARGO_PROFILE_LIBRARY_OPT_LEVEL=0 CARGO_PROFILE_LIBRARY_LTO=false
export XDG_CACHE_HOME=$work/cache
# No variable sets the level of one package.
plain_sqlite=--config=profile.release.package.libsqlite3-sys.opt-level=0

step() { echo "install.sh: [$SECONDS s] $*"; }
fail() { echo "install.sh: FAILED: $*" >&2; exit 1; }

# A repository of the working tree, so that changes which are not committed yet are tested too.
make_repository() {
    mkdir -p "$scratch/repository"
    git -C "$project" ls-files -z --cached --others --exclude-standard |
        tar -C "$project" --null --files-from=- --ignore-failed-read -c | tar -C "$scratch/repository" -x
    cd "$scratch/repository"
    git init --quiet
    git add --all
    git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit --quiet --message=test
}

install_from_crate() {
    cargo package --quiet --locked --no-verify
    tar -C "$scratch" -xzf "$CARGO_TARGET_DIR"/package/rocprof-guard-*.crate
    cargo install $plain_sqlite --quiet --locked --root "$work/crate" --path "$scratch"/rocprof-guard-*
}

install_from_git() {
    # Cargo would take the crate's build for this one, and compile nothing. The nested build's dependencies stay too.
    find "$CARGO_TARGET_DIR" -path '*/.fingerprint/rocprof-guard-*' -prune -exec rm -r {} +
    local log=$scratch/git.log
    cargo install $plain_sqlite --color never --locked --root "$work/git" --git "file://$scratch/repository" \
        rocprof-guard 2>"$log" || { cat "$log"; fail "git: cargo install failed"; }
    grep -q 'Compiling rocprof-guard' "$log" || fail "git: nothing was compiled"
}

# Staged under one prefix and used under another, as a package would be. Its library is optimised as a user's is.
install_with_make() {
    unset CARGO_PROFILE_LIBRARY_OPT_LEVEL CARGO_PROFILE_LIBRARY_LTO
    make --silent install CARGO="cargo $plain_sqlite --quiet" DESTDIR="$work/stage" PREFIX=/opt/guard
    mv "$work/stage/opt/guard" "$work/make"
}

# check WAY FOLDER: the installation's library is under FOLDER, and its demo runs.
check() {
    local command=$work/$1/bin/rocprof-guard library
    library=$("$command" --print-library)
    [[ $library == "$2"/*librocprof_guard.so ]] || fail "$1: the library is $library, which is not under $2"
    nm --dynamic --defined-only "$library" | grep -w rocprofiler_configure >/dev/null || fail "$1: $library is no tool"
    nm --dynamic --defined-only "$("$command" --print-shim)" | grep -w roctxRangePushA >/dev/null || fail "$1: no shim"
    "$command" demo >demo.log 2>&1 || { cat demo.log; fail "$1: the demo failed"; }
    for text in 'pass' 'error[hang]' 'simulated'; do
        grep -qF "$text" demo.log || { cat demo.log; fail "$1: the demo did not say $text"; }
    done
}

make_repository
step "cargo install from a crate"
install_from_crate
step "cargo install from a git URL"
install_from_git
step "make install"
install_with_make

mkdir "$work/elsewhere"
cd "$work/elsewhere"
rm -rf "$scratch"
step "using them"
check crate "$XDG_CACHE_HOME"
rm -r "$XDG_CACHE_HOME"
check git "$XDG_CACHE_HOME"
check make "$work/make/lib"
install -D -t "$project/target/optimised" "$work/make/lib/librocprof_guard.so"
step "all three installations work"
