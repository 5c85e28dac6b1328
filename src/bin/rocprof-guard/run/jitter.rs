//! The seeds of `--jitter`, and the command that repeats an attempt.

use std::env;
use std::ffi::OsString;

use rocprof_guard::config::Settings;

/// Short enough to type.
const SEEDS: u32 = 1_000_000;

/// The seed of the first attempt, if there is jitter. Each later attempt has the next number.
pub fn first_seed(settings: &Settings) -> Option<u64> {
    let random = || u64::from(getrandom::u32().unwrap_or_else(|_| std::process::id()) % SEEDS);
    settings.jitter.then(|| settings.jitter_seed.unwrap_or_else(random))
}

/// This command line, for one attempt with that seed.
pub fn repeating(seed: u64, command: &[OsString]) -> String {
    const WITH_VALUE: [&str; 5] = ["--repeat", "--for", "--retries", "--retry-delay", "--jitter-seed"];
    let all: Vec<_> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let (own, command) = all.split_at(all.len() - command.len());
    let (mut own, mut kept) = (own.iter().map(String::as_str), Vec::new());
    while let Some(word) = own.next() {
        match word.split_once('=') {
            None if WITH_VALUE.contains(&word) => _ = own.next(),
            Some((flag, _)) if WITH_VALUE.contains(&flag) => {}
            _ if ["--", "--jitter", "--fail-fast"].contains(&word) => {}
            _ => kept.push(word),
        }
    }
    let seed = seed.to_string();
    let words =
        kept.into_iter().chain(["--jitter-seed", &seed, "--"]).chain(command.iter().map(String::as_str));
    // It fails only on a nul, which no argument can hold.
    shlex::try_join(words).unwrap_or_default()
}
