//! The output folder: reused, shared, temporary, and what its files hold.

use std::fs;

use super::{run_script, run_shell, shell};

#[test]
fn an_earlier_runs_reports_never_count_and_nothing_is_deleted() {
    let line = "SIM_FAULT=lose-complete@1 $GUARD run -o out --retries 1 --retry-delay 0 --export csv -- $SIM plain 2 || true
        $GUARD run -o out -- $SIM plain 5
        $GUARD merge out";
    let mine = ["out/notes.txt", "out/7_kernel_trace.csv", "out/attempt-9/mine", "out/task-1/mine"];
    let ran = mine.iter().fold(shell(line), |run, name| run.file(name, "mine")).run().job_ends(0, &[]);
    assert_eq!((ran.job().totals.enqueued, ran.outputs(".csv").len()), (5, 1));
    assert!(mine.iter().all(|name| ran.read(name) == "mine"));
    assert_eq!(ran.job_in("out/earlier-runs/1").attempts.len(), 2);
    assert_eq!(ran.job_in("out/earlier-runs/1/attempt-1").totals.enqueued, 2);
}

#[test]
fn an_earlier_pass_is_no_evidence() {
    shell("$GUARD run -o out -- $SIM plain 1; $GUARD run -o out -- true").run().job_ends(87, &["not-loaded"]);
}

#[test]
fn an_earlier_pass_does_not_stand_while_the_next_run_is_going() {
    let line = "$GUARD run -o out --junit j.xml -- $SIM plain 1
        $GUARD run -o out --junit j.xml -- sh -c '$SIM plain 1; echo second; read line'";
    let mut running = shell(line).spawn();
    running.wait_for("second");
    let ran = running.kill().job_ends(137, &["incomplete"]);
    assert!(ran.read("j.xml").contains("<error "));
    shell("$GUARD merge $OUT").env("OUT", ran.path("out")).run().exits(87);
}

#[test]
fn two_runs_at_once_do_not_mix() {
    let mut first = run_script("", "launch add 2; sync; print ready; read").spawn();
    first.wait_for("ready");
    let second = shell("$GUARD run -o $OUT -- $SIM plain 7").env("OUT", first.path("out")).run();
    second.exits(0).says("7 dispatches").says("another run is using");
    let ran = first.wait().job_ends(0, &[]);
    assert_eq!((ran.job().totals.completed, ran.job_in("out/concurrent-1").totals.completed), (2, 7));
}

#[test]
fn temporary_files_are_private_and_removed() {
    let line =
        "umask 0; mkdir tmp; TMPDIR=tmp $GUARD run -- sh -c '$SIM plain 1; stat -c %a tmp/*; ls tmp/*/*'";
    let ran = shell(line).run().exits(0);
    assert!(ran.stdout.starts_with("700\n") && ran.stdout.ends_with("summary.json\n"), "{ran}");
    assert_eq!(fs::read_dir(ran.path("tmp")).unwrap().count(), 0);
    assert_eq!(fs::read_dir(ran.path("")).unwrap().count(), 2, "only tmp and the cache");
}

#[test]
fn no_file_holds_the_environment_or_the_arguments() {
    let run = run_script("--junit out/j.xml --export csv,json", "launch add 2; sync; print hunter2-argument");
    let ran = run.env("API_TOKEN", "hunter2-variable").fault("lose-complete@1").run().exits(86);
    assert!(ran.outputs("").len() > 4);
    for path in ran.outputs("") {
        assert!(
            !String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("hunter2"),
            "{}",
            path.display()
        );
    }
}

#[test]
fn a_summary_json_of_the_commands_own_is_kept() {
    let ran = run_shell("", "$SIM plain 1; echo '{\"loss\": 0.1}' >out/summary.json").run().job_ends(0, &[]);
    assert_eq!(ran.says("not the guard's").read("out/earlier-runs/1/summary.json"), "{\"loss\": 0.1}\n");
}

#[test]
fn a_result_goes_through_a_link_and_after_what_a_log_holds() {
    let line =
        "ln -s page.html link; $GUARD run -o out --junit /dev/fd/1 -- $SIM script 'launch; sync; print first'
        $GUARD report out -o link >/dev/null; $GUARD report out -o link >/dev/null";
    let ran = shell(line).run().exits(0);
    assert!(ran.stdout.starts_with("first\n<?xml"), "{ran}");
    assert!(ran.path("link").is_symlink());
    assert_eq!(ran.read("page.html").matches("<html").count(), 1);
}

#[test]
fn the_torn_export_of_a_killed_process_is_removed_and_named() {
    let line = "$SIM script 'launch; sync; sleep 100000' & until test -d out/.$!.partial; do sleep 0.01; done; kill -9 $!; wait";
    let ran = run_shell("--export csv", line).file("out/.4194305.partial/mine", "").run();
    let ran = ran.job_ends(87, &["incomplete"]).says("no export from pid");
    assert_eq!(ran.outputs(".partial"), [ran.path("out/.4194305.partial")]);
}

#[test]
fn only_exports_are_set_aside_with_a_report() {
    let names = ["h-7.2.guard.json", "7_results.db", "7-2_results.db", "7_model.pt", "8_results.db"];
    let run =
        names.iter().fold(run_script("", "launch; sync"), |run, name| run.file(&format!("out/{name}"), ""));
    let ran = run.run().job_ends(0, &[]);
    let is_moved = names.map(|name| ran.path(&format!("out/earlier-runs/1/{name}")).exists());
    assert_eq!(is_moved, [true, true, true, false, false]);
}

#[test]
fn a_file_of_the_users_is_never_overwritten_under_a_name_that_the_guard_wants() {
    let line = r#"mkdir -p out/attempt-1; echo MINE | tee out/attempt-1/summary.json j.xml >notes
        ln -s ../notes out/report.html; ln -s notes page
        $GUARD run -o out --junit j.xml --retries 1 --retry-delay 0 -- sh -c 'echo {\"format\":1} >out/summary.json' || true
        $GUARD report out; $GUARD report out; $GUARD report out -o page"#;
    let ran = shell(line).run().exits(0);
    for name in
        ["out/attempt-1/summary.json", "notes", "j.xml.earlier", "out/report.html.earlier", "page.earlier"]
    {
        assert_eq!(ran.read(name), "MINE\n", "{name}{ran}");
    }
    assert_eq!(ran.read("out/earlier-runs/1/summary.json"), "{\"format\":1}\n");
    assert_eq!(ran.job().attempts[0].folder.as_deref(), Some("attempt-1_"));
    assert!(ran.read("j.xml").contains("not-loaded") && ran.read("page") == ran.read("out/report.html"));
    assert_eq!(ran.outputs(".earlier").len(), 1);
}
