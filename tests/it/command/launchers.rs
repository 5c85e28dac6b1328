//! Ranks, `merge`, and Open MPI on this machine.

use std::env;

use super::{command, run_shell, shell};
use crate::support::{self, Run};

/// Keeps Open MPI to this machine, and lets it run in a small container.
const MPIRUN: &str = "mpirun --allow-run-as-root --oversubscribe --bind-to none --host localhost:4 --mca oob_tcp_if_include lo -n 4";

fn has_mpirun() -> bool {
    let is_installed = shell("mpirun --version").run().stdout.contains("Open MPI");
    if !is_installed {
        assert!(env::var_os("CI").is_none(), "CI must test with Open MPI: install openmpi-bin");
        support::skip("Open MPI's mpirun is not installed");
    }
    is_installed
}

/// Ranks that have only the library, as on the other machines of a cluster.
fn ranks_then_merge(ranks: &str, flags: &str) -> Run {
    let line = format!(
        "rank() {{ RANK=$1 WORLD_SIZE=4 ROCP_TOOL_LIBRARIES=$LIBRARY ROCPROF_GUARD_OUTPUT=${{3:-out}} $SIM plain $2; }}
        {ranks}; $GUARD merge out {flags}"
    );
    shell(&line).env("LIBRARY", support::library())
}

#[test]
fn run_judges_all_ranks_of_open_mpi_and_names_the_odd_one() {
    if !has_mpirun() {
        return;
    }
    let rank = "exec $SIM plain $((OMPI_COMM_WORLD_RANK == 2 ? 4 : 5))";
    let ran = command(&format!("run --output out -- {MPIRUN} sh -c"))
        .arg(rank)
        .run()
        .job_ends(0, &["rank-differs"]);
    let ranks: Vec<_> =
        ran.job().processes.iter().map(|it| (it.process.rank.unwrap(), it.totals.completed)).collect();
    assert_eq!(ranks, [(0, 5), (1, 5), (2, 4), (3, 5)]);
    ran.says("the launch counts of rank 2 differ from those of ranks 0-1, 3").says("4 launches against 5");
}

#[test]
fn open_mpi_can_start_run_itself_and_merge_then_judges_the_job() {
    if !has_mpirun() {
        return;
    }
    let line = format!("{MPIRUN} $GUARD run --output out --junit j.xml -- $SIM plain 3; $GUARD merge out");
    let ran = shell(&line).run().job_ends(0, &[]);
    assert_eq!((ran.job().totals.completed, ran.job_in("out/task-3").totals.completed), (12, 3));
    assert!(ran.path("j.task-3.xml").exists());
}

#[test]
fn a_task_writes_to_a_stream_under_its_own_name() {
    let ran = shell("ln -s /dev/stdout link; $GUARD run --task 3 --junit link -- $SIM plain 1 | cat").run();
    assert!(ran.stdout.contains("<testsuites"), "{ran}");
}

#[test]
fn each_launchers_variables_give_the_rank() {
    for variables in [
        "RANK=1 WORLD_SIZE=3",
        "PMI_RANK=1 PMI_SIZE=3",
        "FLUX_TASK_RANK=1 FLUX_JOB_SIZE=3",
        "PALS_RANKID=1 PMI_SIZE=3",
        "RANK=0 WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=3",
        "SLURM_PROCID=1 SLURM_NTASKS=3 SLURM_STEP_NUM_TASKS=3",
    ] {
        let ran = run_shell("", &format!("{variables} $SIM plain 1")).run();
        ran.job_ends(87, &["rank-missing"]).says("no report from ranks 0, 2 of 3");
    }
}

#[test]
fn a_batch_script_is_not_a_rank() {
    run_shell("", "$SIM plain 1").env("SLURM_PROCID", "0").env("SLURM_NTASKS", "8").run().job_ends(0, &[]);
}

#[test]
fn merge_names_missing_ranks_and_takes_a_folder_from_each_machine() {
    let ranks = "rank 0 2; rank 1 2; rank 2 2 other; rank 3 2 other";
    ranks_then_merge(ranks, "").run().job_ends(87, &["rank-missing"]).says("ranks 2-3 of 4");
    let ran = ranks_then_merge(ranks, "other other --junit j.xml").run().job_ends(0, &[]).says("4 processes");
    assert_eq!(ran.job().totals.completed, 8);
    assert!(ran.read("j.xml").contains("failures=\"0\" errors=\"0\""));
}

#[test]
fn merge_takes_severities_from_the_rules() {
    let run = ranks_then_merge("rank 0 2; rank 1 2; rank 2 3; rank 3 2", "--rules strict.toml");
    run.file("strict.toml", "[severity]\nrank-differs = 'error'").run().job_ends(86, &["rank-differs"]);
}

#[test]
fn merge_never_passes_on_missing_or_damaged_reports() {
    command("merge out").run().exits(2).says("cannot read out");
    command("merge out").file("out/notes.txt", "").run().job_ends(87, &["not-loaded"]);
    let run = ranks_then_merge("for n in 0 1 2 3; do rank $n 1; done", "")
        .file("out/a-1.guard.json", "{\"format\"");
    run.run().job_ends(87, &["bad-input"]).says("a-1.guard.json: the file is cut short");
}

#[test]
fn merge_keeps_what_only_run_could_know() {
    let of_task =
        "$GUARD run -o out --task 0 -- $SIM plain 1; $GUARD run -o out --task 1 -- $SIM exit-3 1 || true";
    let ran = shell(&format!("{of_task}; $GUARD merge out")).run().job_ends(86, &["command-failed"]);
    assert_eq!(ran.job_finding("command-failed").place.source.as_deref(), Some("out/task-1"));

    let stress = "$GUARD run -o out --repeat 2 -- sh -c 'test -e flag && $SIM plain 1; touch flag' || true";
    let twice = format!("{stress}; $GUARD merge out || true; $GUARD merge out");
    let job = shell(&twice).run().job_ends(87, &["not-loaded"]).job();
    assert_eq!((job.attempts.len(), job.findings.len()), (2, 1));
}

#[test]
fn a_smaller_job_sets_the_tasks_of_a_larger_one_aside() {
    let job = |size| {
        format!(
            "for n in $(seq 0 $(({size} - 1))); do RANK=$n WORLD_SIZE={size} $GUARD run -o out -- $SIM plain 1; done"
        )
    };
    let ran = shell(&format!("{}; {}; $GUARD merge out", job(3), job(2))).run().job_ends(0, &[]);
    assert_eq!(ran.job().processes.len(), 2);
}

#[test]
fn merge_does_not_pass_over_a_task_that_gave_no_evidence() {
    let merged = |second: &str| {
        shell(&format!("$GUARD run -o out --task 0 -- $SIM plain 1; {second} || true; $GUARD merge out"))
            .run()
    };
    let task = "$GUARD run -o out --task 1";
    merged(&format!("{task} -- true")).job_ends(87, &["not-loaded"]).says("from: out/task-1");
    merged(&format!("{task} -- $SIM idle 1")).job_ends(0, &[]);
    merged(&format!("{task} -- $SIM exit-3 1 || truncate -s 9 out/task-1/summary.json"))
        .job_ends(87, &["bad-input"]);
    let stopped = "sh -c '$SIM plain 1; trap : TERM; kill $PPID'";
    merged(&format!("{task} --repeat 9 -- {stopped}"))
        .job_ends(87, &["incomplete"])
        .says("stopped by SIGTERM");
}

#[test]
fn a_rank_of_an_earlier_job_does_not_stand_in_for_one_of_this_job() {
    let merged = |ranks: &str| {
        let rank = "rank() { SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=$1 SLURM_PROCID=$2 $GUARD run -o out -- $SIM plain 1; }";
        shell(&format!("{rank}; rank 100 0; rank 100 1; {ranks}; $GUARD merge out")).run()
    };
    merged("rank 101 0").job_ends(87, &["rank-missing"]).says("rank 1 of 2\n  in launch 101");
    merged("rank 101 0; rank 101 1").job_ends(0, &[]).says("2 processes");
}

#[test]
fn a_rank_needs_gpu_work_from_one_of_its_processes() {
    let job = |second: &str| {
        run_shell("", &format!("export WORLD_SIZE=2; RANK=0 $SIM plain 1; export RANK=1; {second}")).run()
    };
    job("$SIM idle 1").job_ends(87, &["rank-missing"]).says("no GPU work from rank 1 of 2");
    job("$SIM idle 1; $SIM plain 1").job_ends(0, &[]);
}
