//! The views of an exported database.

use rocprof_guard::config::Export;

use super::story::one_of_each;
use super::tools::query;
use crate::support::shared;

#[test]
fn the_views_show_each_kind_of_record() {
    let exported = one_of_each().export(&[Export::Rocpd]);
    let rows = |sql| query(&exported.file("results.db"), sql);
    assert_eq!(rows("PRAGMA integrity_check"), ["ok"]);
    assert_eq!(rows("SELECT value FROM rocpd_metadata WHERE tag = 'schema_version'"), ["3"]);
    assert_eq!(
        rows("SELECT dispatch_id, name, agent_abs_index, queue, duration, grid_x, stack_id FROM kernels"),
        [
            "1|add(int, float*, float*)|1|Queue 1|1000|128|1001",
            "2|void ops::scale<float, 2>(float*)|1|Queue 1|1000|128|1002"
        ]
    );
    assert_eq!(
        rows(
            "SELECT counter_name, value, grid_size FROM counters_collection WHERE dispatch_id = 2 ORDER BY 1"
        ),
        ["GRBM_COUNT|0.5|256", "SQ_WAVES|4|256"]
    );
    assert_eq!(rows("SELECT size, src_agent_type, dst_device FROM memory_copies"), ["4096|CPU|gfx90a"]);
    assert_eq!(
        rows("SELECT category, name, extdata, tid FROM regions_and_samples ORDER BY start"),
        [
            r#"MARKER_CORE_RANGE_API|roctxThreadRangeA|{"message":"step"}|4100"#,
            "HIP_RUNTIME_API_EXT|hipMalloc|{}|4100",
            "HSA_AMD_EXT_API|hsa_amd_memory_pool_allocate|{}|4100",
            r#"MARKER_CORE_RANGE_API|MARKER_CORE_RANGE_API|{"message":"stepped"}|4100"#,
        ]
    );
    assert_eq!(rows("SELECT total_calls, average, percentage FROM top_kernels"), ["1|1|50"; 2]);
    assert_eq!(rows("SELECT type, GpuTime FROM busy"), ["GPU|3000"]);
    assert_eq!(rows("SELECT hostname, pid, tid FROM threads"), ["node7|4100|4100"]);
    assert_eq!(rows("SELECT command, environment FROM rocpd_info_process"), ["train|{}"]);
}

#[test]
fn each_view_has_the_columns_that_rocprofv3_gives_it() {
    let Some(real) = shared("real-files/virtual-gpu/ranges/ranges_results.db") else { return };
    let exported = one_of_each().export(&[Export::Rocpd]);
    let ours = exported.file("results.db");
    let views = |database| query(database, "SELECT name FROM sqlite_master WHERE type = 'view' ORDER BY 1");
    assert_eq!(views(&ours), views(&real));
    for view in views(&real) {
        let columns = format!("SELECT lower(name) FROM pragma_table_info('{view}') ORDER BY 1");
        assert_eq!(query(&ours, &columns), query(&real, &columns), "{view}");
        query(&ours, &format!("SELECT * FROM {view}"));
    }
}
