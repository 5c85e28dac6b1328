-- The views that people and rule files query, with the columns that rocprofv3's have.
-- In these databases a row id of a process or thread is its pid or tid, so neither needs a join.

CREATE VIEW processes AS
SELECT node.id AS nid, machine_id, system_name, hostname, node.release AS system_release,
    node.version AS system_version, process.guid, ppid, pid, init, start, "end", fini, command
FROM rocpd_info_process process JOIN rocpd_info_node node ON node.id = process.nid;

CREATE VIEW threads AS
SELECT thread.nid, machine_id, system_name, hostname, system_release, system_version, thread.guid, thread.ppid,
    thread.pid, tid, thread.start, thread."end", name
FROM rocpd_info_thread thread JOIN processes USING (pid);

CREATE VIEW code_objects AS
SELECT id, guid, nid, pid, agent_id AS agent_abs_index, uri, load_base, load_size, load_delta,
    storage_type AS storage_type_str, json_extract(extdata, '$.size') AS code_object_size, NULL AS storage_type,
    NULL AS memory_base, NULL AS memory_size
FROM rocpd_info_code_object;

CREATE VIEW kernel_symbols AS
SELECT id, guid, nid, pid, code_object_id, kernel_name, display_name, kernel_object, kernarg_segment_size,
    kernarg_segment_alignment, group_segment_size, private_segment_size, sgpr_count, arch_vgpr_count,
    accum_vgpr_count, json_extract(extdata, '$.size') AS kernel_symbol_size, id AS kernel_id,
    NULL AS kernel_code_entry_byte_offset, display_name AS formatted_kernel_name,
    display_name AS demangled_kernel_name, json_extract(extdata, '$.truncated_kernel_name') AS truncated_kernel_name,
    NULL AS kernel_address
FROM rocpd_info_kernel_symbol;

CREATE VIEW regions AS
SELECT region.id, region.guid, category.string AS category, name.string AS name, nid, pid, tid, start, "end",
    "end" - start AS duration, event_id, stack_id, parent_stack_id, correlation_id AS corr_id, event.extdata,
    call_stack, line_info
FROM rocpd_region region
JOIN rocpd_event event ON event.id = event_id
JOIN rocpd_string category ON category.id = category_id
JOIN rocpd_string name ON name.id = name_id;

CREATE VIEW region_args AS
SELECT region.id, region.guid, nid, pid, type, name, value
FROM rocpd_region region JOIN rocpd_arg USING (event_id);

CREATE VIEW samples AS
SELECT sample.id, sample.guid, category.string AS category, name.string AS name, nid, pid, tid, timestamp, event_id,
    stack_id, parent_stack_id, correlation_id AS corr_id, event.extdata, call_stack, line_info
FROM rocpd_sample sample
JOIN rocpd_track track ON track.id = track_id
JOIN rocpd_event event ON event.id = event_id
JOIN rocpd_string category ON category.id = category_id
JOIN rocpd_string name ON name.id = name_id;

CREATE VIEW sample_regions AS
SELECT id, guid, category, name, nid, pid, tid, timestamp AS start, timestamp AS "end", 0 AS duration, event_id,
    stack_id, parent_stack_id, corr_id, extdata, call_stack, line_info
FROM samples;

CREATE VIEW regions_and_samples AS SELECT * FROM regions UNION ALL SELECT * FROM sample_regions;

CREATE VIEW events_args AS
SELECT event_id, category.string AS category, stack_id, parent_stack_id, correlation_id, position AS arg_position,
    type AS arg_type, name AS arg_name, value AS arg_value, call_stack, line_info, arg.extdata
FROM rocpd_arg arg
JOIN rocpd_event event ON event.id = event_id
JOIN rocpd_string category ON category.id = category_id;

CREATE VIEW kernels AS
SELECT run.id, run.guid, tid, 'KERNEL_DISPATCH' AS category, '' AS region, display_name AS name, run.nid, run.pid,
    absolute_index AS agent_abs_index, logical_index AS agent_log_index, type_index AS agent_type_index,
    agent.type AS agent_type, code_object_id, kernel_id, dispatch_id, stream_id, queue_id, queue.name AS queue,
    stream.name AS stream, start, "end", "end" - start AS duration,
    grid_size_x AS grid_x, grid_size_y AS grid_y, grid_size_z AS grid_z,
    workgroup_size_x AS workgroup_x, workgroup_size_y AS workgroup_y, workgroup_size_z AS workgroup_z,
    run.group_segment_size AS lds_size, run.private_segment_size AS scratch_size, arch_vgpr_count AS vgpr_count,
    accum_vgpr_count, sgpr_count, symbol.group_segment_size AS static_lds_size,
    symbol.private_segment_size AS static_scratch_size, stack_id, parent_stack_id, correlation_id AS corr_id
FROM rocpd_kernel_dispatch run
JOIN rocpd_event event ON event.id = event_id
LEFT JOIN rocpd_info_kernel_symbol symbol ON symbol.id = kernel_id
LEFT JOIN rocpd_info_agent agent ON agent.id = agent_id
LEFT JOIN rocpd_info_queue queue ON queue.id = queue_id
LEFT JOIN rocpd_info_stream stream ON stream.id = stream_id;

CREATE VIEW pmc_info AS
SELECT id, guid, nid, pid, agent_id AS agent_abs_index, is_constant, is_derived, name, description, block, expression
FROM rocpd_info_pmc;

CREATE VIEW pmc_events AS
SELECT reading.id, reading.guid, pmc_id, event_id, 'KERNEL_DISPATCH' AS category, display_name AS name, run.nid,
    run.pid, dispatch_id, start, "end", "end" - start AS duration, pmc.name AS counter_name, value AS counter_value
FROM rocpd_kernel_dispatch run
JOIN rocpd_pmc_event reading USING (event_id)
JOIN rocpd_info_pmc pmc ON pmc.id = pmc_id
LEFT JOIN rocpd_info_kernel_symbol symbol ON symbol.id = kernel_id;

-- Values are summed over instances before they are stored.
CREATE VIEW counters_collection AS
SELECT reading.id, reading.guid, dispatch_id, kernel_id, event_id, correlation_id, stack_id, parent_stack_id, run.pid,
    tid, run.agent_id, absolute_index AS agent_abs_index, logical_index AS agent_log_index,
    type_index AS agent_type_index, agent.type AS agent_type, queue_id, grid_size_x, grid_size_y, grid_size_z,
    grid_size_x * grid_size_y * grid_size_z AS grid_size, display_name AS kernel_name, '' AS kernel_region,
    workgroup_size_x, workgroup_size_y, workgroup_size_z,
    workgroup_size_x * workgroup_size_y * workgroup_size_z AS workgroup_size,
    run.group_segment_size AS lds_block_size, run.private_segment_size AS scratch_size,
    arch_vgpr_count AS vgpr_count, accum_vgpr_count, sgpr_count, pmc.name AS counter_name,
    pmc.symbol AS counter_symbol, component, description, block, expression, value_type, pmc_id AS counter_id, value,
    start, "end", is_constant, is_derived, "end" - start AS duration, 'KERNEL_DISPATCH' AS category, run.nid,
    event.extdata, code_object_id
FROM rocpd_kernel_dispatch run
JOIN rocpd_pmc_event reading USING (event_id)
JOIN rocpd_event event ON event.id = event_id
JOIN rocpd_info_pmc pmc ON pmc.id = pmc_id
LEFT JOIN rocpd_info_kernel_symbol kernel ON kernel.id = kernel_id
LEFT JOIN rocpd_info_agent agent ON agent.id = run.agent_id;

CREATE VIEW memory_copies AS
SELECT copy.id, copy.guid, 'MEMORY_COPY' AS category, copy.nid, copy.pid, tid, start, "end", "end" - start AS duration,
    name.string AS name, NULL AS region_name, stream_id, queue_id, stream.name AS stream_name, NULL AS queue_name, size,
    dst.name AS dst_device, dst.absolute_index AS dst_agent_abs_index, dst.logical_index AS dst_agent_log_index,
    dst.type_index AS dst_agent_type_index, dst.type AS dst_agent_type, dst_address,
    src.name AS src_device, src.absolute_index AS src_agent_abs_index, src.logical_index AS src_agent_log_index,
    src.type_index AS src_agent_type_index, src.type AS src_agent_type, src_address,
    stack_id, parent_stack_id, correlation_id AS corr_id
FROM rocpd_memory_copy copy
JOIN rocpd_event event ON event.id = event_id
JOIN rocpd_string name ON name.id = name_id
LEFT JOIN rocpd_info_stream stream ON stream.id = stream_id
LEFT JOIN rocpd_info_agent dst ON dst.id = dst_agent_id
LEFT JOIN rocpd_info_agent src ON src.id = src_agent_id;

-- In microseconds. Nested time counts once for each level.
CREATE VIEW top AS
SELECT name, COUNT(*) AS total_calls, SUM(duration) / 1000.0 AS total_duration, AVG(duration) / 1000.0 AS average,
    SUM(duration) * 100.0 / SUM(SUM(duration)) OVER () AS percentage
FROM (
    SELECT name, duration FROM kernels
    UNION ALL SELECT name, duration FROM memory_copies
    UNION ALL SELECT name, duration FROM regions
)
GROUP BY name ORDER BY total_duration DESC;

CREATE VIEW top_kernels AS
SELECT name, COUNT(*) AS total_calls, SUM(duration) / 1000.0 AS total_duration, AVG(duration) / 1000.0 AS average,
    SUM(duration) * 100.0 / SUM(SUM(duration)) OVER () AS percentage
FROM kernels GROUP BY name ORDER BY total_duration DESC;

CREATE VIEW busy AS
WITH work AS (
    SELECT agent_id, start, "end" FROM rocpd_kernel_dispatch
    UNION ALL SELECT dst_agent_id, start, "end" FROM rocpd_memory_copy
), wall AS (SELECT MAX("end") - MIN(start) AS WallTime FROM work)
SELECT agent_id, type, SUM("end" - start) AS GpuTime, WallTime, SUM("end" - start) * 1.0 / WallTime AS Busy
FROM work JOIN rocpd_info_agent agent ON agent.id = agent_id JOIN wall
GROUP BY agent_id;

-- The guard records no arguments of HIP calls and no allocations. These views are empty, and are here so that
-- queries written for rocprofv3's databases still run.

CREATE VIEW stream_args AS
SELECT arg.id AS argument_id, event_id, position AS arg_position, type AS arg_type, value AS arg_value,
    stream.id AS stream_id, nid, pid, stream.name AS stream_name, arg.extdata
FROM rocpd_arg arg JOIN rocpd_info_stream stream ON arg.name = 'stream' AND stream.id = arg.value;

CREATE VIEW memory_allocations AS
SELECT block.id, block.guid, 'MEMORY_ALLOCATION' AS category, block.nid, block.pid, tid, start, "end",
    "end" - start AS duration, block.type, level, agent.name AS agent_name, absolute_index AS agent_abs_index,
    logical_index AS agent_log_index, type_index AS agent_type_index, agent.type AS agent_type, address, size,
    queue_id, NULL AS queue_name, stream_id, NULL AS stream_name, stack_id, parent_stack_id, correlation_id AS corr_id
FROM rocpd_memory_allocate block
JOIN rocpd_event event ON event.id = event_id
LEFT JOIN rocpd_info_agent agent ON agent.id = agent_id;

CREATE VIEW scratch_memory AS
SELECT id, guid, nid, pid, type AS operation, agent_name, agent_abs_index, agent_log_index, agent_type_index,
    agent_type, queue_id, tid, NULL AS alloc_flags, start, "end", duration, size, address, corr_id AS correlation_id,
    stack_id, parent_stack_id, corr_id, category, '{}' AS event_extdata
FROM memory_allocations WHERE level = 'SCRATCH';
