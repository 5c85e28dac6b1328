//! AMD's two counter validators, unchanged, on what the guard exports from the simulator.

use std::path::PathBuf;

use super::tools::{export_of, has_python_packages, python, read_csv};
use crate::support::{Ran, Run, shared};

pub const COUNTING: &str = "counters = ['SQ_WAVES']\nexport = ['csv', 'json']\n";

/// The workload that `selected_regions_validate.py` expects.
const SELECTED_REGIONS: &str = "pause; copy device pageable 4096
    repeat 4 {
        repeat 16 { launch kernel_add; launch kernel_mult }
        resume; launch target_kernel; launch pc_sampling_kernel; pause
    }
    resume; resume; pause; launch nested_kernel; pause; launch nested_kernel; sync";

pub struct Validator(PathBuf);

impl Validator {
    /// None if the test is to be skipped.
    pub fn find(name: &str) -> Option<Self> {
        let script = shared(&format!("amd-tests/{name}_validate.py"))?;
        has_python_packages(&["pytest", "pandas"]).then_some(Self(script))
    }

    /// pytest's last line without its time, such as "2 passed".
    pub fn judge(&self, ran: &Ran) -> String {
        let mut pytest = python();
        pytest.env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1").current_dir(self.0.parent().unwrap());
        pytest
            .args(["-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider"])
            .arg(self.0.file_name().unwrap());
        for (option, suffix) in [("input", "_counter_collection.csv"), ("json-input", "_results.json")] {
            pytest.arg(format!("--{option}={}", export_of(ran, suffix).display()));
        }
        let output = String::from_utf8(pytest.output().unwrap().stdout).unwrap();
        println!("{output}");
        output.lines().last().and_then(|line| line.split(" in ").next()).unwrap_or_default().to_owned()
    }
}

#[test]
fn ten_thousand_launches_give_a_counter_row_each() {
    let ran = Run::scene("streams 100").rules(COUNTING).env("SIM_SEED", "1").run().passes();
    let rows = read_csv(&export_of(&ran, "_counter_collection.csv"));
    let mut ids: Vec<_> = rows.iter().map(|row| row.number("Dispatch_Id")).collect();
    ids.sort_unstable();
    assert_eq!(ids, (1..=10_000).collect::<Vec<_>>());
    assert!(
        rows.iter()
            .all(|row| (row.text("Counter_Name"), row.text("Counter_Value")) == ("SQ_WAVES", "16.000000"))
    );
}

#[test]
fn the_queue_overflow_validator_passes_unless_a_record_is_dropped() {
    let Some(validator) = Validator::find("queue_overflow") else { return };
    let streams = || Run::scene("streams 100").rules(COUNTING);
    assert_eq!(validator.judge(&streams().run().passes()), "2 passed");
    assert_eq!(
        validator.judge(&streams().fault("lose-record@5001").run().fails(&["counter-missing"])),
        "2 failed"
    );
}

#[test]
fn the_selected_regions_validator_passes_unless_a_record_is_dropped_or_leaks() {
    let Some(validator) = Validator::find("selected_regions") else { return };
    let windows = || Run::script(SELECTED_REGIONS).rules(&format!("{COUNTING}start_paused = true"));
    let clean = windows().run().passes();
    assert_eq!(validator.judge(&clean), "1 passed");
    let counted = read_csv(&export_of(&clean, "_counter_collection.csv"));
    let first = counted.iter().map(|row| row.number("Dispatch_Id")).min().unwrap();
    let dropped = windows().fault(&format!("lose-record@{first}")).run().fails(&["counter-missing"]);
    assert_eq!(validator.judge(&dropped), "1 failed");
    let leaked = windows().fault(&format!("leak-record@{}", first - 1)).run().fails(&["gating-leak"]);
    assert_eq!(validator.judge(&leaked), "1 failed");
}
