//! Pause and resume, in both kinds of gate.

use crate::support::Run;

fn counted(gate: &str, settings: &str, script: &str) -> u64 {
    let rules = format!("counters = ['SQ_WAVES']\ngate = '{gate}'\n{settings}");
    Run::script(script).rules(&rules).run().passes().report().totals.counted
}

#[test]
fn both_gates_count_the_same_launches() {
    // The counts are powers of two, so the total says which were counted.
    let script =
        "launch add 1; pause; launch add 2; resume; resume; pause; launch add 4; pause; launch add 8; sync";
    for gate in ["flag", "context"] {
        assert_eq!(counted(gate, "", script), 1);
        assert_eq!(counted(gate, "start_paused = true", &format!("{script}; resume; launch add 16")), 16);
        assert_eq!(counted(gate, "start_paused = true\nnested_pauses = true", script), 4);
    }
}

#[test]
fn a_pause_before_the_runtime_starts_holds() {
    for gate in ["flag", "context"] {
        assert_eq!(counted(gate, "", "pause; launch add 2; resume; launch add; sync"), 1);
    }
}
