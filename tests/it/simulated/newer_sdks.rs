//! Where SDKs after 1.0 differ from it, as their source has it.

use rocprof_guard::report::Verdict;

use super::{WAVES, culprit, totals, under_step_contract};
use crate::support::Run;

fn on_sdk(version: &str, run: Run) -> Run {
    run.env("SIM_SDK_VERSION", version)
}

#[test]
fn a_counter_is_the_same_whichever_agent_its_handle_names() {
    let devices = || on_sdk("1.1.0", Run::scene("devices 3")).env("SIM_GPUS", "2").rules(WAVES);
    assert_eq!(totals(&devices().run().passes()), [6; 3]);
    devices().fault("wrong-counter@4").run().fails(&["counter-missing"]);
}

#[test]
fn a_kernel_that_hangs_at_exit_does_not_pass_on_a_feigned_completion() {
    let hung = || on_sdk("1.4.0", Run::scene("no-wait 3")).fault("hang@2");
    let ran = hung().run().ends(Verdict::Inconclusive, &["dispatch-unfinished"]);
    assert_eq!(culprit(&ran, "dispatch-unfinished"), Some(2));
    hung().rules("hang_timeout = '500ms'").run().fails(&["hang"]);
}

#[test]
fn a_kernel_that_still_runs_at_exit_is_waited_for() {
    let run = on_sdk("1.4.0", Run::script("launch add us=300000"));
    let ran = run.without_env("ROCPROF_GUARD_OUTPUT").rules("[[contract]]\nmax_kernel_time = '100ms'").run();
    ran.exits(86).says("contract-kernel");
    assert_eq!(totals(&on_sdk("1.4.0", Run::script("launch add us=1200000")).run().passes()), [1, 1, 0]);
}

#[test]
fn waiting_for_an_execution_context_is_a_sync() {
    let script = "launch; range step { call hipExecutionCtxSynchronize }";
    under_step_contract("forbid = ['host-sync']", script).fails(&["contract-forbidden"]);
}

#[test]
fn a_function_whose_slot_is_not_known_is_found_by_name() {
    let script = "launch; sync; call hipExtMemcpyBatchAsync { sleep 100000 }";
    Run::script(script)
        .rules("hang_timeout = '500ms'")
        .run()
        .exits(86)
        .says("hipExtMemcpyBatchAsync has not");
}
