//! What AMD's attach test asks of rocprofv3's files, asked of a simulated attach's exports.

use serde_json::Value;

use super::tools::{Row, export_of, read_csv, read_json};
use crate::support::{Ran, Run, simulator, simulator_root};

fn attach_for_a_while() -> Ran {
    let mut target = Run::bare(simulator()).args(["attach-target", "0"]).env("ROCP_TOOL_ATTACH", "1").spawn();
    target.wait_for("ready");
    let attach = Run::command(["attach", &target.pid().to_string(), "--duration", "1s", "--output", "out"]);
    let ran = attach.args(["--export", "csv,json,rocpd", "--rocm-path"]).arg(simulator_root()).run().exits(0);
    target.wait().exits(0);
    ran
}

#[test]
fn an_attach_exports_kernels_copies_hsa_calls_and_agents() {
    let ran = attach_for_a_while();
    check_csv(&ran);
    check_json(&read_json(&export_of(&ran, "_results.json"))["rocprofiler-sdk-tool"][0]);
    for suffix in ["_kernel_trace.csv", "_results.json", "_results.db"] {
        let checked = Run::command(["check", "--output", "out"]).arg(export_of(&ran, suffix)).run().exits(0);
        let summary = checked.json("out/summary.json");
        assert_eq!(summary["totals"], ran.json("out/summary.json")["totals"], "{suffix}");
        assert_eq!(
            (&summary["findings"], &summary["simulated"]),
            (&Value::Array(Vec::new()), &Value::Bool(true))
        );
    }
}

fn check_csv(ran: &Ran) {
    let table = |name: &str| read_csv(&export_of(ran, &format!("_{name}.csv")));
    let is_sound = |row: &Row, ids: &[&str]| {
        row.number("End_Timestamp") >= row.number("Start_Timestamp")
            && ids.iter().all(|id| row.number(id) > 0)
    };

    let mut kernels = table("kernel_trace");
    kernels.retain(|row| row.text("Kernel_Name").contains("simple_kernel"));
    assert!(!kernels.is_empty());
    for row in &kernels {
        assert!(is_sound(row, &["Queue_Id", "Kernel_Id", "Correlation_Id", "Thread_Id"]));
        assert_eq!((row.text("Kind"), row.number("Stream_Id")), ("KERNEL_DISPATCH", 0));
        let sides = |name: &str| ["X", "Y", "Z"].map(|axis| row.number(&format!("{name}_Size_{axis}")));
        assert_eq!((sides("Workgroup"), sides("Grid")), ([256, 1, 1], [4096 * 256, 1, 1]));
    }

    let copies = table("memory_copy_trace");
    assert!(copies.iter().all(|row| is_sound(row, &["Correlation_Id"])));
    assert!(copies.iter().all(|row| (row.text("Kind"), row.number("Stream_Id")) == ("MEMORY_COPY", 0)));
    for direction in ["MEMORY_COPY_HOST_TO_DEVICE", "MEMORY_COPY_DEVICE_TO_HOST"] {
        assert!(copies.iter().any(|row| row.text("Direction") == direction));
    }

    let calls = table("hsa_api_trace");
    let domains = ["HSA_CORE_API", "HSA_AMD_EXT_API", "HSA_IMAGE_EXT_API", "HSA_FINALIZE_EXT_API"];
    assert!(
        calls
            .iter()
            .all(|row| is_sound(row, &["Process_Id", "Thread_Id"]) && domains.contains(&row.text("Domain")))
    );
    assert!(calls.iter().any(|row| row.text("Function").contains("memory")));

    let agent = |row: &Row| {
        (
            row.text("Agent_Type") == "GPU",
            ["Cpu_Cores_Count", "Simd_Count", "Max_Waves_Per_Simd"].map(|it| row.number(it)),
        )
    };
    check_agents(table("agent_info").iter().map(agent).collect());
}

fn check_json(process: &Value) {
    let number = |value: &Value| value.as_u64().unwrap();
    let list = |value: &Value| value.as_array().unwrap().clone();
    let records = |name: &str| {
        let records = list(&process["buffer_records"][name]);
        assert!(!records.is_empty(), "{name}");
        for record in &records {
            assert!(number(&record["end_timestamp"]) >= number(&record["start_timestamp"]));
            assert!(number(&record["thread_id"]) > 0 && number(&record["correlation_id"]["internal"]) > 0);
        }
        records
    };

    let symbols = list(&process["kernel_symbols"]);
    let symbol = symbols.iter().find(|symbol| symbol["truncated_kernel_name"] == "simple_kernel").unwrap();
    let mut kernels = records("kernel_dispatch");
    kernels.retain(|record| record["dispatch_info"]["kernel_id"] == symbol["kernel_id"]);
    assert!(!kernels.is_empty() && number(&symbol["kernel_id"]) > 0);
    for info in kernels.iter().map(|record| &record["dispatch_info"]) {
        let sides = |name: &str| ["x", "y", "z"].map(|axis| number(&info[name][axis]));
        assert_eq!((sides("workgroup_size"), sides("grid_size")), ([256, 1, 1], [4096 * 256, 1, 1]));
        assert!(number(&info["queue_id"]["handle"]) > 0);
    }

    // AMD's test reads a copy's direction from the order of its agents' handles.
    let mut is_to_device = Vec::new();
    for copy in records("memory_copy") {
        let [from, to, _] =
            ["src_agent_id", "dst_agent_id", "stream_id"].map(|it| number(&copy[it]["handle"]));
        assert_eq!(number(&copy["operation"]), if from < to { 2 } else { 3 });
        is_to_device.push(from < to);
    }
    assert!(is_to_device.contains(&true) && is_to_device.contains(&false));

    records("hsa_api");
    let agent = |it: &Value| {
        (it["type"] != 1, ["cpu_cores_count", "simd_count", "max_waves_per_simd"].map(|key| number(&it[key])))
    };
    check_agents(list(&process["agents"]).iter().map(agent).collect());
}

/// Of each: whether it is a GPU, then its cores, SIMDs and waves per SIMD.
fn check_agents(agents: Vec<(bool, [u64; 3])>) {
    assert!(agents.iter().any(|&(is_gpu, _)| is_gpu) && agents.iter().any(|&(is_gpu, _)| !is_gpu));
    for (is_gpu, sizes) in agents {
        assert_eq!(sizes.map(|size| size > 0), [!is_gpu, is_gpu, is_gpu]);
    }
}
