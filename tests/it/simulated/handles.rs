//! What the guard does at the call itself for `invalid-handle` and `error-left-set`.

use crate::support::Run;

#[test]
fn a_destroyed_event_is_reported_before_hip_crashes_on_it() {
    let ran = Run::script("launch add; sync; event done; event-destroy done; record done").run();
    let finding = ran.says("error[invalid-handle]").finding("invalid-handle");
    assert!(finding.message.starts_with("hipEventRecord was given the event"), "{finding:#?}");
    assert_eq!(finding.related.len(), 2);
}

#[test]
fn a_value_that_hip_gives_out_again_is_valid() {
    Run::script(
        "repeat 20 { stream; launch add; record done; sync; event-destroy done; stream-destroy; event done }",
    )
    .run()
    .passes();
}

#[test]
fn an_error_must_be_cleared_before_the_next_launch() {
    Run::script("try { device 99 }; launch add; last-error; sync").run().warns(&["error-left-set"]);
    Run::script("try { device 99 }; last-error; launch add; last-error; sync").run().passes();
}
