//! The cases of `programs/raii.cpp`.

use std::path::PathBuf;
use std::sync::LazyLock;

use rocprof_guard::report::Verdict;

use super::{finished, linked, programs};
use crate::support::Ran;

#[track_caller]
fn case(name: &str) -> Ran {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| programs::c_program("tests/it/embedding/programs/raii.cpp"));
    finished(linked(&*PROGRAM).arg(name))
}

#[test]
fn a_verdict_that_was_read_is_the_callers_alone() {
    case("finished_scope").passes();
}

#[test]
fn a_verdict_that_was_never_read_is_that_of_the_process() {
    case("unread_and_kept").passes();
    case("unread_and_broken").fails(&["contract-launches"]).says("unread_and_broken");
}

#[test]
fn an_unread_scope_that_could_not_be_judged_is_no_pass() {
    case("unread_and_misspelt")
        .ends(Verdict::Inconclusive, &["bad-input"])
        .says("did you mean `max_launches`?");
    case("unread_and_blind").exits(87).says("not active");
}

#[test]
fn regions_and_listeners_last_as_long_as_their_objects() {
    case("regions_and_listeners").fails(&["contract-launches"]);
}
