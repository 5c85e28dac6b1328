//! Which files an export leaves, and what CSV and JSON hold.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rocprof_guard::config::Export;
use rocprof_guard::event::{Counting, Domain, KernelId};
use rocprof_guard::formats::export::unguard;
use serde_json::json;

use super::story::{ADD, ALL_FORMATS, Story, one_of_each};
use super::tools::{file_names, query, read_csv, read_json};

#[test]
fn files_get_their_names_only_when_they_are_whole() {
    let (story, folder) = (one_of_each(), tempfile::tempdir().unwrap());
    let exporter = story.exporter(folder.path(), &ALL_FORMATS);
    assert_eq!(file_names(folder.path()), [".4100.partial"]);
    assert_eq!(fs::metadata(folder.path().join(".4100.partial")).unwrap().permissions().mode() & 0o077, 0);
    exporter.finish(&story.report()).unwrap();
    let expected = "agent_info.csv counter_collection.csv guard_notes.json hip_api_trace.csv hsa_api_trace.csv \
        kernel_trace.csv marker_api_trace.csv memory_copy_trace.csv results.db results.json results.pftrace";
    assert_eq!(
        file_names(folder.path()),
        expected.split(' ').map(|name| format!("4100_{name}")).collect::<Vec<_>>()
    );
}

#[test]
fn a_later_export_of_the_same_pid_keeps_the_earlier_ones() {
    let (story, folder) = (one_of_each(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("4100_kernel_trace.csv"), "earlier").unwrap();
    let at_once = [(); 2].map(|()| story.exporter(folder.path(), &[Export::Json]));
    at_once.into_iter().for_each(|exporter| exporter.finish(&story.report()).unwrap());
    assert_eq!(
        file_names(folder.path()),
        ["4100-2_results.json", "4100-3_results.json", "4100_kernel_trace.csv"]
    );
    assert_eq!(fs::read_to_string(folder.path().join("4100_kernel_trace.csv")).unwrap(), "earlier");
}

#[test]
fn a_process_that_only_started_the_runtime_leaves_nothing() {
    let mut story = Story::counting();
    assert_eq!(file_names(story.export(&ALL_FORMATS).0.path()), [""; 0]);
    story.call(Domain::HipRuntime, "hipGetDeviceCount", None);
    assert_eq!(file_names(story.export(&ALL_FORMATS).0.path()), [""; 0]);
}

#[test]
fn a_folder_that_cannot_be_written_is_an_error_at_the_end() {
    let (story, file) = (one_of_each(), tempfile::NamedTempFile::new().unwrap());
    let error = story.exporter(&file.path().join("out"), &ALL_FORMATS).finish(&story.report()).unwrap_err();
    assert!(error.to_string().contains(file.path().to_str().unwrap()), "{error}");
}

#[test]
fn csv_rows_are_written_as_rocprofv3_writes_them() {
    let exported = one_of_each().export(&[Export::Csv]);
    let rows = |name| {
        let text = fs::read_to_string(exported.file(name)).unwrap();
        text.lines().skip(1).map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(
        rows("kernel_trace.csv")[0],
        r#""KERNEL_DISPATCH","Agent 1",1,0,4100,1,2,"add(int, float*, float*)",1001,1011000,1012000,512,0,8,0,16,64,1,1,128,2,1"#
    );
    let dispatch = r#"1001,1,"Agent 1",1,4100,4100,256,2,"add(int, float*, float*)",64,512,0,8,0,16"#;
    assert_eq!(
        rows("counter_collection.csv")[..2],
        [r#""SQ_WAVES",4.000000"#, r#""GRBM_COUNT",5.00000000e-01"#]
            .map(|it| format!("{dispatch},{it},1011000,1012000"))
    );
    assert_eq!(
        rows("memory_copy_trace.csv"),
        [r#""MEMORY_COPY","MEMORY_COPY_HOST_TO_DEVICE",0,"Agent 0","Agent 1",9,1008000,1009000"#]
    );
    assert_eq!(
        rows("marker_api_trace.csv"),
        [
            r#""MARKER_CORE_RANGE_API","stepped",4100,4100,281474976710658,1016000,1016000"#,
            r#""MARKER_CORE_RANGE_API","step",4100,4100,281474976710657,1001000,1018000"#
        ]
    );
    let agents = read_csv(&exported.file("agent_info.csv"));
    assert_eq!((agents.len(), agents[1].0.len(), agents[1].number("Simd_Count")), (3, 53, 16));
}

#[test]
fn json_records_resolve_by_position() {
    let results = read_json(&one_of_each().export(&[Export::Json]).file("results.json"));
    assert_eq!(results.as_object().unwrap().len(), 1);
    let [process] = &results["rocprofiler-sdk-tool"].as_array().unwrap()[..] else {
        panic!("not one process")
    };
    let position = |number: &serde_json::Value| number.as_u64().unwrap() as usize;
    let info = &process["buffer_records"]["kernel_dispatch"][1]["dispatch_info"];
    let symbol = &process["kernel_symbols"][position(&info["kernel_id"])];
    assert_eq!(symbol["formatted_kernel_name"], "void ops::scale<float, 2>(float*)");
    assert_eq!(
        (&symbol["truncated_kernel_name"], &symbol["kernel_id"]),
        (&json!("scale"), &info["kernel_id"])
    );
    for (list, kind, operation) in [
        ("hip_api", "HIP_RUNTIME_API_EXT", "hipMalloc"),
        ("hsa_api", "HSA_AMD_EXT_API", "hsa_amd_memory_pool_allocate"),
        ("marker_api", "MARKER_CORE_RANGE_API", "roctxMarkA"),
        ("memory_copy", "MEMORY_COPY", "MEMORY_COPY_HOST_TO_DEVICE"),
        ("kernel_dispatch", "KERNEL_DISPATCH", "KERNEL_DISPATCH_COMPLETE"),
    ] {
        let record = &process["buffer_records"][list][0];
        let names = &process["strings"]["buffer_records"][position(&record["kind"])];
        assert_eq!(
            (&names["kind"], &names["operations"][position(&record["operation"])]),
            (&json!(kind), &json!(operation))
        );
    }
    let range = &process["buffer_records"]["marker_api"][1];
    assert_eq!(
        process["strings"]["marker_api"][1],
        json!({"key": range["correlation_id"]["internal"], "value": "step"})
    );
}

#[test]
fn a_range_that_never_closed_ends_with_the_run() {
    let mut story = Story::new();
    story.push("step");
    story.run(ADD, Counting::Off);
    let exported = story.export(&[Export::Csv]);
    let [range, kernel] =
        ["marker_api_trace.csv", "kernel_trace.csv"].map(|name| read_csv(&exported.file(name)).remove(0));
    assert_eq!(
        (range.text("Function"), range.number("End_Timestamp")),
        ("step", kernel.number("End_Timestamp"))
    );
}

#[test]
fn names_stay_text() {
    for name in
        ["=SUM(A1)", "a\",\"b\nc", "'); DROP TABLE rocpd_string; --", "{suffix} \\ \u{1b}[2J größe", "'@x"]
    {
        let mut story = Story::new();
        story.load(KernelId(9), name);
        story.push(name);
        story.run(KernelId(9), Counting::Off);
        story.pop();
        let exported = story.export(&ALL_FORMATS);
        for (file, column) in [("kernel_trace.csv", "Kernel_Name"), ("marker_api_trace.csv", "Function")] {
            let rows = read_csv(&exported.file(file));
            assert!(!rows[0].text(column).starts_with('='));
            assert_eq!((rows.len(), unguard(rows[0].text(column))), (1, name));
        }
        let process = &read_json(&exported.file("results.json"))["rocprofiler-sdk-tool"][0];
        assert_eq!(process["kernel_symbols"][9]["formatted_kernel_name"], name);
        assert_eq!(process["strings"]["marker_api"][0]["value"], name);
        let names =
            "SELECT name FROM kernels UNION ALL SELECT json_extract(extdata, '$.message') FROM regions";
        assert_eq!(query(&exported.file("results.db"), names), [name; 2]);
    }
}
