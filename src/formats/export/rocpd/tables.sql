-- rocpd, schema 3. `{suffix}` and `{guid}` stand for the id of the database.
-- A database holds one process on one node, so those columns are filled by default.
-- `{row}`, `{owner}` and `{extdata}` stand for the columns that most tables share.
-- There are no foreign keys: a record that names an unknown kernel or agent is evidence, and must be kept.

CREATE TABLE rocpd_metadata{suffix} (id INTEGER PRIMARY KEY, tag TEXT NOT NULL, value TEXT NOT NULL);

CREATE TABLE rocpd_string{suffix} ({row}, string TEXT NOT NULL UNIQUE);

CREATE TABLE rocpd_info_node{suffix} (
    {row}, hash BIGINT, machine_id TEXT, system_name TEXT, hostname TEXT, release TEXT, version TEXT,
    hardware_name TEXT, domain_name TEXT
);

CREATE TABLE rocpd_info_process{suffix} (
    {row}, {owner}, ppid INTEGER, init BIGINT, fini BIGINT, start BIGINT, "end" BIGINT, command TEXT,
    environment JSONB NOT NULL DEFAULT '{}', {extdata}
);

CREATE TABLE rocpd_info_thread{suffix} (
    {row}, {owner}, ppid INTEGER, tid INTEGER NOT NULL, name TEXT, start BIGINT, "end" BIGINT, {extdata}
);

CREATE TABLE rocpd_info_agent{suffix} (
    {row}, {owner}, type TEXT, absolute_index INTEGER, logical_index INTEGER, type_index INTEGER, uuid INTEGER,
    name TEXT, model_name TEXT, vendor_name TEXT, product_name TEXT, user_name TEXT, {extdata}
);

CREATE TABLE rocpd_info_queue{suffix} ({row}, {owner}, name TEXT, {extdata});

CREATE TABLE rocpd_info_stream{suffix} ({row}, {owner}, name TEXT, {extdata});

CREATE TABLE rocpd_info_pmc{suffix} (
    {row}, {owner}, agent_id INTEGER, target_arch TEXT DEFAULT 'GPU', event_code INTEGER, instance_id INTEGER,
    name TEXT NOT NULL, symbol TEXT NOT NULL, description TEXT, long_description TEXT DEFAULT '',
    component TEXT DEFAULT 'rocm', units TEXT DEFAULT '', value_type TEXT DEFAULT 'ABS', block TEXT, expression TEXT,
    is_constant INTEGER DEFAULT 0, is_derived INTEGER, {extdata}
);

CREATE TABLE rocpd_info_code_object{suffix} (
    {row}, {owner}, agent_id INTEGER, uri TEXT, load_base BIGINT, load_size BIGINT, load_delta BIGINT,
    storage_type TEXT, {extdata}
);

CREATE TABLE rocpd_info_kernel_symbol{suffix} (
    {row}, {owner}, code_object_id INTEGER NOT NULL, kernel_name TEXT, display_name TEXT, kernel_object INTEGER,
    kernarg_segment_size INTEGER, kernarg_segment_alignment INTEGER, group_segment_size INTEGER,
    private_segment_size INTEGER, sgpr_count INTEGER, arch_vgpr_count INTEGER, accum_vgpr_count INTEGER, {extdata}
);

CREATE TABLE rocpd_track{suffix} ({row}, {owner}, tid INTEGER, name_id INTEGER, {extdata});

-- `stack_id` is what rocprofv3's other formats call the correlation id.
CREATE TABLE rocpd_event{suffix} (
    {row}, category_id INTEGER, stack_id INTEGER, parent_stack_id INTEGER DEFAULT 0, correlation_id INTEGER DEFAULT 0,
    call_stack JSONB NOT NULL DEFAULT '{}', line_info JSONB NOT NULL DEFAULT '{}', {extdata}
);

CREATE TABLE rocpd_arg{suffix} (
    {row}, event_id INTEGER NOT NULL, position INTEGER NOT NULL, type TEXT NOT NULL, name TEXT NOT NULL, value TEXT,
    {extdata}
);

CREATE TABLE rocpd_pmc_event{suffix} ({row}, event_id INTEGER, pmc_id INTEGER NOT NULL, value REAL, {extdata});
CREATE INDEX rocpd_pmc_event{suffix}_by_event ON rocpd_pmc_event{suffix} (event_id);

CREATE TABLE rocpd_region{suffix} (
    {row}, {owner}, tid INTEGER NOT NULL, start BIGINT NOT NULL, "end" BIGINT NOT NULL, name_id INTEGER NOT NULL,
    event_id INTEGER, {extdata}
);

CREATE TABLE rocpd_sample{suffix} (
    {row}, track_id INTEGER NOT NULL, timestamp BIGINT NOT NULL, event_id INTEGER, {extdata}
);

CREATE TABLE rocpd_kernel_dispatch{suffix} (
    {row}, {owner}, tid INTEGER, agent_id INTEGER NOT NULL, kernel_id INTEGER NOT NULL, dispatch_id INTEGER NOT NULL,
    queue_id INTEGER NOT NULL, stream_id INTEGER NOT NULL DEFAULT 0, start BIGINT NOT NULL, "end" BIGINT NOT NULL,
    private_segment_size INTEGER, group_segment_size INTEGER,
    workgroup_size_x INTEGER NOT NULL, workgroup_size_y INTEGER NOT NULL, workgroup_size_z INTEGER NOT NULL,
    grid_size_x INTEGER NOT NULL, grid_size_y INTEGER NOT NULL, grid_size_z INTEGER NOT NULL,
    region_name_id INTEGER DEFAULT 1, event_id INTEGER, {extdata}
);

CREATE TABLE rocpd_memory_copy{suffix} (
    {row}, {owner}, tid INTEGER, start BIGINT NOT NULL, "end" BIGINT NOT NULL, name_id INTEGER NOT NULL,
    dst_agent_id INTEGER, dst_address INTEGER, src_agent_id INTEGER, src_address INTEGER, size INTEGER NOT NULL,
    queue_id INTEGER, stream_id INTEGER DEFAULT 0, region_name_id INTEGER, event_id INTEGER, {extdata}
);

CREATE TABLE rocpd_memory_allocate{suffix} (
    {row}, {owner}, tid INTEGER, agent_id INTEGER, type TEXT, level TEXT, start BIGINT NOT NULL, "end" BIGINT NOT NULL,
    address INTEGER, size INTEGER NOT NULL, queue_id INTEGER, stream_id INTEGER, event_id INTEGER, {extdata}
);

INSERT INTO rocpd_metadata{suffix} (tag, value) VALUES ('schema_version', '3'), ('uuid', '{suffix}'), ('guid', '{guid}');
INSERT INTO rocpd_string{suffix} (id, string) VALUES (1, '');
INSERT INTO rocpd_info_stream{suffix} (id, name) VALUES (0, 'Default Stream');
