//! Recording what each region launches, and holding later runs to it.

use std::fs;
use std::path::Path;

use rocprof_guard::rules;

use super::rig::{ADD, alone, program, under_run};
use crate::support::Run;

fn growing(trial: Run, launches: u32, baseline: &Path) -> Run {
    trial.play("scenes", &format!("growing {launches}")).env("ROCPROF_GUARD_BASELINE", baseline)
}

#[test]
fn a_recorded_baseline_passes_its_own_run_and_fails_a_changed_one() {
    needs!(Sdk);
    for start in [alone, || under_run("")] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("baseline.toml");
        growing(start(), 2, &file).exits(2).says_all(&["ROCPROF_GUARD_RECORD_BASELINE"]);

        growing(start(), 2, &file).env("ROCPROF_GUARD_RECORD_BASELINE", "1").exits(0);
        let recorded = fs::read_to_string(&file).unwrap();
        assert_eq!(recorded.matches(&format!("\"{ADD}\" = 2")).count(), 1, "{recorded}");

        let report = growing(start(), 2, &file).exits(0).clean_report();
        assert_eq!(report.examined[&rules::CONTRACT_BASELINE.id], Some(3));
        for launches in [0, 3] {
            growing(start(), launches, &file)
                .exits(86)
                .says_all(&[ADD])
                .only_finding(rules::CONTRACT_BASELINE);
        }
        assert_eq!(fs::read_to_string(&file).unwrap(), recorded);
    }
}

#[test]
fn a_baseline_from_another_gpu_is_no_pass() {
    needs!(Sdk);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("baseline.toml");
    fs::write(&file, format!("format = 1\n[[launches.gfx1.step]]\n'{ADD}' = 2")).unwrap();
    growing(alone(), 2, &file).exits(87).says_all(&["baseline"]);
}

#[test]
fn a_job_whose_processes_run_different_regions_passes_its_own_baseline() {
    needs!(Sdk);
    let folder = tempfile::tempdir().unwrap();
    let job = |script: &str| {
        let run = under_run("").words("sh -c").arg(script).arg(program("scenes"));
        run.env("ROCPROF_GUARD_BASELINE", folder.path().join("baseline.toml"))
    };
    let both = r#""$0" growing && "$0" nested"#;
    job(both).env("ROCPROF_GUARD_RECORD_BASELINE", "1").exits(0);
    job(both).exits(0);
    job(r#""$0" growing"#).exits(86).says("\"log\"");
}
