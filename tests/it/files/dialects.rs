//! The files of ROCm 10 and of rocprof-compute.

use rocprof_guard::report::{Report, Verdict};
use rocprof_guard::rules;
use serde_json::{Value, json};

use super::check;
use super::sample::{COUNTER_HEADER, Sample};
use super::sql_rules::database;
use crate::support::Run;

const BOUNDS: &str = "[[contract]]\ncounters = { SQ_WAVES = 4, FETCH_SIZE = 9 }";

fn sums(report: &Report) -> Vec<(&str, f64)> {
    let mut sums: Vec<_> =
        report.counters.iter().map(|counter| (counter.name.as_str(), counter.sum)).collect();
    sums.sort_by_key(|&(name, _)| name);
    sums
}

/// Rows of dispatch, counter, value, start time and the extra column.
fn counters(name: &str, extra: &str, rows: &[(u64, &str, u64, u64, u64)]) -> Run {
    let row = |&(id, counter, value, start, extra): &(u64, &str, u64, u64, u64)| {
        format!(
            "{id},{id},Agent 1,1,7,7,256,a,64,0,\"{counter}\",{value},{start},{},{extra}\n",
            start * 11 / 10
        )
    };
    check().file(name, format!("{COUNTER_HEADER},{extra}\n{}", rows.iter().map(row).collect::<String>()))
}

#[test]
fn the_samples_of_a_streamed_counter_add_up() {
    let [one, other] = ["SQ_WAVES[XCC: 0, SE: 0, Instance: 0]", "SQ_WAVES[XCC: 1, SE: 0, Instance: 0]"];
    let rows = [(1, one, 1, 0, 100), (1, other, 0, 0, 100), (2, one, 4, 0, 150), (1, one, 3, 0, 200)];
    let csv = || counters("in/r_spm_counter_collection.csv", "Timestamp", &rows);
    let mut sample = Sample::new();
    sample.counters = vec![("SQ_WAVES", 4.0)];
    let mut json = sample.launch("a").launch("a").json();
    let process = &mut json["rocprofiler-sdk-tool"][0];
    let mut records = process["callback_records"]["counter_collection"].take();
    for record in records.as_array_mut().unwrap() {
        record["dispatch_data"].as_object_mut().unwrap().retain(|key, _| !key.ends_with("timestamp"));
    }
    (process["callback_records"], process["buffer_records"]) =
        (json!({"spm_counter_collection": records}), Value::Null);
    let json = || check().file("in/r_results.json", json.to_string());
    let streamed =
        "ALTER TABLE rocpd_pmc_event ADD sample_id; UPDATE rocpd_pmc_event SET sample_id = 1, value = 2;
        INSERT INTO rocpd_pmc_event SELECT event_id, pmc_id, 2, 2 FROM rocpd_pmc_event;
        UPDATE rocpd_kernel_dispatch SET start = 0, end = 0";
    for run in [&csv as &dyn Fn() -> Run, &json, &|| rocpd(streamed)] {
        let report = run().rules("[[contract]]\ncounters = { SQ_WAVES = 4 }").run().passes().report();
        assert_eq!((report.totals.counted, sums(&report)), (2, vec![("SQ_WAVES", 8.0)]));
        run()
            .rules("[[contract]]\nmax_kernel_time = '1s'")
            .run()
            .ends(Verdict::Inconclusive, &["contract-unexamined"]);
    }
}

#[test]
fn the_passes_of_kernel_replay_are_one_dispatch() {
    let replayed = |column, waves_again| {
        let rows =
            [(1, "SQ_WAVES", 4, 100, 0), (1, "SQ_WAVES", waves_again, 200, 1), (1, "FETCH_SIZE", 9, 200, 1)];
        counters("in/r_counter_collection.csv", column, &rows)
    };
    for column in ["Replay_Pass", "Unknown"] {
        let report = replayed(column, 4).rules(&format!("{BOUNDS}\nlaunches = 1")).run().passes().report();
        assert_eq!(sums(&report), [("FETCH_SIZE", 9.0), ("SQ_WAVES", 4.0)]);
        replayed(column, 0).run().fails(&["counter-zero"]);
    }
    let twice = |pass| {
        counters("in/r.csv", "Replay_Pass", &[(1, "SQ_WAVES", 4, 100, 0), (1, "SQ_WAVES", 4, 200, pass)])
    };
    twice(1).run().passes();
    twice(0).run().fails(&["counter-missing"]);
}

#[test]
fn a_kernel_trace_has_a_row_for_each_replay_pass() {
    let mut sample = Sample::counted();
    sample.kernels.truncate(1);
    sample.kernels.push(sample.kernels[0].clone());
    let mut json = sample.json();
    json["rocprofiler-sdk-tool"][0]["callback_records"]["counter_collection"][1]["replay_pass"] = 1.into();
    let run = check().file("in/r_results.json", json.to_string()).rules("[[contract]]\nlaunches = 1");
    assert_eq!(sums(&run.run().passes().report()), [("FETCH_SIZE", 1234.5), ("SQ_WAVES", 4.0)]);
}

#[test]
fn rocprof_computes_counters_are_read_and_its_joined_table_is_named() {
    let columns =
        "GPU_ID,GUID,Dispatch_ID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,Scratch_Per_Workitem,Kernel_Name";
    let rows = "2,g,0,256,64,0,16,a,SQ_WAVES,4.0\n2,g,0,256,64,0,16,a,FETCH_SIZE,9.0\n\
        2,h,5,256,64,0,16,a,SQ_WAVES,4.0\n2,h,5,256,64,0,16,a,FETCH_SIZE,9.0\n";
    let joined = || check().file("in/pmc_perf.csv", format!("{columns},SQ_WAVES\n2,g,0,256,64,0,16,a,4\n"));
    let long = || {
        joined().file("in/results_pmc_perf_0.csv", format!("{columns},Counter_Name,Counter_Value\n{rows}"))
    };
    let summary = super::summary(&long().rules(BOUNDS).run().exits(0));
    assert_eq!((summary.findings, summary.processes.len()), (vec![], 2));
    long().rules("[[contract]]\nmax_scratch_bytes = 8").run().exits(86);
    joined().run().exits(87).says("in/pmc_perf.csv:1: this is rocprof-compute's table");
}

/// Schema 3: a range around two launches and a wait, with a counter for each dispatch.
const SCHEMA_3: &str = "
    CREATE TABLE rocpd_metadata AS SELECT 'schema_version' tag, '3' value;
    CREATE TABLE rocpd_info_process AS SELECT 7 pid, 'app' command;
    CREATE TABLE rocpd_info_thread AS SELECT 1 id, 7 tid;
    CREATE TABLE rocpd_info_agent AS SELECT 1 id, 'GPU' type, 0 type_index, 1 absolute_index, 1 logical_index, 'gfx90a' name;
    CREATE TABLE rocpd_info_kernel_symbol AS SELECT 1 id, 'a' display_name, 'a' kernel_name;
    CREATE TABLE rocpd_info_pmc AS SELECT 1 id, 'SQ_WAVES' name;
    CREATE TABLE rocpd_string(id, string);
    INSERT INTO rocpd_string VALUES (1, 'HIP_RUNTIME_API'), (2, 'MARKER_CORE_RANGE_API'), (3, 'hipLaunchKernel'),
        (4, 'step'), (5, 'hipDeviceSynchronize');
    CREATE TABLE rocpd_event(id, category_id, stack_id, extdata);
    INSERT INTO rocpd_event(id, category_id, stack_id) VALUES (1, 2, 1), (2, 1, 2), (3, 1, 3), (4, 1, 4), (5, 1, 5);
    CREATE TABLE rocpd_region(tid, name_id, event_id, start, end);
    INSERT INTO rocpd_region VALUES (1, 4, 1, 100, 900), (1, 3, 2, 200, 210), (1, 3, 3, 300, 310), (1, 5, 4, 400, 800);
    CREATE TABLE rocpd_kernel_dispatch AS SELECT event_id - 1 dispatch_id, 1 kernel_id, 1 agent_id, 1 queue_id, tid,
        256 grid_size_x, 1 grid_size_y, 1 grid_size_z, 64 workgroup_size_x, 1 workgroup_size_y, 1 workgroup_size_z,
        0 private_segment_size, 0 group_segment_size, start + 20 start, end + 50 end, event_id
        FROM rocpd_region WHERE name_id = 3;
    CREATE TABLE rocpd_pmc_event AS SELECT event_id, 1 pmc_id, 4.0 value FROM rocpd_kernel_dispatch;";

fn rocpd(changes: &str) -> Run {
    check().file("in/r_results.db", database(&format!("{SCHEMA_3}{changes}")))
}

#[test]
fn schema_4_gives_the_report_of_schema_3() {
    let moved = |table| {
        format!(
            "INSERT OR IGNORE INTO rocpd_timestamp SELECT start + 1, start FROM {table} UNION SELECT end + 1, end FROM {table};
            ALTER TABLE {table} RENAME start TO start_id; ALTER TABLE {table} RENAME end TO end_id;
            ALTER TABLE {table} RENAME tid TO track_id;
            UPDATE {table} SET start_id = start_id + 1, end_id = end_id + 1, track_id = 9;"
        )
    };
    let schema_4 = format!(
        "CREATE TABLE rocpd_timestamp(id PRIMARY KEY, value); {}{}
        CREATE TABLE rocpd_track AS SELECT 9 id, 1 tid, 1 agent_id, 1 queue_id;
        CREATE TABLE rocpd_info_category AS SELECT id, string name FROM rocpd_string WHERE id < 3;
        DELETE FROM rocpd_string WHERE id < 3;
        ALTER TABLE rocpd_kernel_dispatch DROP agent_id; ALTER TABLE rocpd_kernel_dispatch DROP queue_id;",
        moved("rocpd_region"),
        moved("rocpd_kernel_dispatch"),
    );
    let rules = "[[contract]]\nregion = 'step'\nlaunches = 2\nforbid = ['host-sync']";
    let [old, new] =
        ["", &schema_4].map(|it| rocpd(it).rules(rules).run().fails(&["contract-forbidden"]).report());
    assert_eq!((new.kernels[0].time_ns, &new), (80, &old));
}

#[test]
fn a_free_of_null_is_no_sync_in_rocpd() {
    for (pointer, status) in [("0", 0), ("0x7f00", 86)] {
        let free = format!(
            "UPDATE rocpd_string SET string = 'hipFree' WHERE id = 5;
            CREATE TABLE rocpd_arg AS SELECT 4 event_id, 0 position, '{pointer}' value;"
        );
        rocpd(&free).rules("[[contract]]\nregion = 'step'\nforbid = ['host-sync']").run().exits(status);
    }
}

#[test]
fn a_schema_that_is_not_known_is_named() {
    let ran = rocpd("UPDATE rocpd_metadata SET value = '5.0.0'; ALTER TABLE rocpd_region DROP start").run();
    ran.exits(87)
        .says("no such column: r.start; rocpd schemas 3 and 4.0 can be read, and this is schema 5.0.0");
}

#[test]
fn dispatches_that_rocpd_took_from_filtered_counters_answer_no_launch() {
    let third_launch = "INSERT INTO rocpd_region VALUES (1, 3, 5, 950, 960);";
    assert_eq!(rocpd(third_launch).run().passes().report().examined[&rules::LAUNCH_LOST.id], None);
    let traced = rocpd(&format!("{third_launch} DELETE FROM rocpd_pmc_event"));
    traced.run().ends(Verdict::Inconclusive, &["launch-lost"]);
}
