//! A faulty rules file is refused with its line, its key and the cause.

use rocprof_guard::config::{Contract, Rules};

use super::assert_says;

#[track_caller]
fn refused(text: &str, parts: &[&str]) {
    assert_says(Rules::parse(text, "g.toml").expect_err(text), parts);
}

/// The clauses start on line 2.
#[track_caller]
fn contract_refused(clauses: &str, parts: &[&str]) {
    refused(&format!("[[contract]]\n{clauses}"), parts);
}

#[test]
fn a_misspelling_gets_a_suggestion() {
    refused("\n\nhang_timout = 3", &["g.toml:3", "`hang_timout`", "mean `hang_timeout`"]);
    refused("gate = 'contxt'", &["g.toml:1: gate", "mean `context`"]);
    refused("export = [\n'csv',\n'perfeto']", &["g.toml:3: export", "mean `perfetto`"]);
    refused("hang_signal = 'QIUT'", &["mean `QUIT`"]);
    refused("[severity]\nhnag = 'off'", &["g.toml:2", "mean `hang`"]);
    refused("[severity]\nhang = 'warn'", &["severity.hang", "mean `warning`"]);
    refused("[[contracts]]", &["mean `contract`"]);
    refused("[[suppress]]\nrule = 'counter_zero'\nreason = 'x'", &["g.toml:2", "mean `counter-zero`"]);
    refused("[[suppress]]\nrule = 'hang'\nreason = 'x'\nkernal = 'k'", &["g.toml:4", "mean `kernel`"]);
    contract_refused("max_lanches = 1", &["g.toml:2", "mean `max_launches`"]);
    contract_refused("forbid = ['host_sync']", &["contract.forbid", "mean `host-sync`"]);
    contract_refused("at_most = { alloc = 1 }", &["mean `allocation`"]);
    contract_refused("launches = { k = { mxa = 1 } }", &["mean `max`"]);
    contract_refused("calls = { f = { dept = 1 } }", &["mean `depth`"]);
    contract_refused("when = 'never'", &["one of resumed, paused"]);
}

#[test]
fn a_value_of_the_wrong_kind_is_named() {
    refused("start_paused = 'yes'", &["start_paused: expected true or false", "\"yes\""]);
    refused("hang_timeout = '5 parsecs'", &["hang_timeout", "not a duration"]);
    refused("hang_timeout = 0", &["above 0"]);
    refused("hang_timeout = -1", &["expected a duration"]);
    refused("counters = 'A,B'", &["not one counter name"]);
    refused("contract = 3", &["expected a table"]);
    refused("a = 1\nhang_timeout = 60s", &["g.toml:2", "not valid TOML", "hang_timeout = 60s"]);
    refused("gate = 'flag'\ngate = 'flag'", &["g.toml:2", "duplicate"]);
    contract_refused("max_launches = -1", &["whole number", "-1"]);
    contract_refused("max_launches = 1.5", &["whole number"]);
    contract_refused("counters = { A = nan }", &["expected a number"]);
    contract_refused("never_kernels = ['re:(']", &["not a usable regex", "unclosed group"]);
}

#[test]
fn a_key_in_the_wrong_table_is_told_where_to_go() {
    contract_refused("max_launches = 1\nhang_timeout = 5", &["g.toml:3", "above the first table"]);
    contract_refused("counters = ['SQ_WAVES']", &["above the first table"]);
    contract_refused("baseline = 'b.toml'", &["above the first table"]);
    refused("[severity]\noutput = 'out'", &["above the first table"]);
    refused("forbid = ['host-sync']", &["`[[contract]]`"]);
}

#[test]
fn what_could_never_fail_is_refused() {
    for clauses in ["", "region = 'a'", "forbid = []", "min_launches = 0", "launches = { k = { min = 0 } }"] {
        contract_refused(clauses, &["could never fail"]);
    }
    contract_refused("calls = { f = {} }", &["could never fail"]);
    contract_refused("only_kernels = ['']", &["only_kernels", "empty"]);
    contract_refused("only_kernels = ['re:']", &["empty"]);
    contract_refused("launches = { '' = 1 }", &["empty"]);
}

#[test]
fn a_bound_is_not_taken_for_a_kernel() {
    contract_refused("launches = { max = 0 }", &["g.toml:2", "`max_launches`", "re:max"]);
    Contract::parse("launches = { 're:max' = 0 }", "block").unwrap();
}

#[test]
fn what_could_never_be_judged_is_refused() {
    contract_refused("launches = { k = { min = 3, max = 2 } }", &["launches.k: min 3 is above max 2"]);
    contract_refused("max_launches = 2\nmin_launches = 3", &["g.toml:3", "above"]);
    contract_refused("launches = 2\nmax_launches = 3", &["not both"]);
    contract_refused("max_launches = 1\nwarmup = 1", &["g.toml:3", "warmup: needs a `region`"]);
    contract_refused("max_launches = 1\nthreads = 'own'", &["threads: needs a `region`"]);
    contract_refused("allow = ['host-sync']", &["allow: needs a `region`"]);
    contract_refused("region = 'a'\nallow = 'host-sync'\nforbid = 'host-sync'", &["allowed and forbidden"]);
    contract_refused("forbid = 'host-sync'\nat_most = { host-sync = 1 }", &["both"]);
    contract_refused("when = 'paused'\ncounters = { A = 1 }", &["nothing is counted"]);
    contract_refused("counters = { SQ_WAVES = 1 }", &["`SQ_WAVES` is not collected"]);
    contract_refused("region = 'a'\nbaseline = true", &["top-level `baseline`"]);
    refused("counters = ['GRBM_COUNT']\npositive_counters = ['GRBM_CONT']", &["g.toml:2", "`GRBM_COUNT`?"]);
    refused("export = ['csv']", &["export: needs `output`"]);
    refused("record_baseline = true", &["needs `baseline`"]);
    refused("counters = ['A']\ntrace_dispatches = false", &["g.toml:1: counters", "trace_dispatches"]);
    refused("baseline = '/no/such/file.toml'", &["/no/such/file.toml", "ROCPROF_GUARD_RECORD_BASELINE=1"]);
}

#[test]
fn missing_evidence_cannot_be_waved_through() {
    refused("[severity]\nevents-dropped = 'off'", &["cannot be changed"]);
    refused("[[suppress]]\nrule = 'no-gpu-work'\nreason = 'x'", &["cannot be changed or suppressed"]);
    refused("[[suppress]]\nrule = 'hang'", &["g.toml:1", "needs a `reason`"]);
    refused("[[suppress]]\nrule = 'hang'\nreason = ' '", &["g.toml:3", "empty"]);
}

#[test]
fn a_newer_format_is_named_ahead_of_its_new_keys() {
    refused("new_key = 1\nformat = 2", &["g.toml:2", "format 2", "upgrade"]);
}

#[test]
fn limits_hold() {
    refused(&"#".repeat((1 << 20) + 1), &["limit of 1 MiB"]);
    refused(&format!("a = {}", "[".repeat(100_000)), &["g.toml:1"]);
    refused(&format!("{}a = 1", "a.".repeat(100_000)), &["g.toml"]);
    contract_refused("never_kernels = ['re:(a{1000}){1000}']", &["size limit"]);
    contract_refused(&format!("never_kernels = [{}]", "'re:a',".repeat(1001)), &["1000 regexes"]);
    for (regex, copies) in [("a{9000}", 500), (r"(?i)\p{Any}\p{Any}", 30), (&r"\w".repeat(16_000), 1)] {
        contract_refused(
            &format!("never_kernels = [{}]", format!("'re:{regex}',").repeat(copies)),
            &["too long to compile"],
        );
    }
    for regex in [format!(r"[\w{}]", "--a".repeat(200)).repeat(40), "[ab]|".repeat(6000)] {
        contract_refused(
            &format!("never_kernels = [{}]", format!("'re:{regex}',").repeat(3)),
            &["too long to compile"],
        );
    }
    contract_refused(&format!("region = 're:{}'", "a".repeat(33 << 10)), &["32 KiB"]);
    contract_refused(&format!("launches.'re:{}' = 1", "<".repeat(1_000_000)), &["32 KiB"]);
    refused(&format!("counters = [{}]", "'A',".repeat(1025)), &["1024 counters"]);
    contract_refused(&format!("counters.{} = 1", "A".repeat(257)), &["256 bytes"]);
}

#[test]
fn a_thousand_ordinary_regexes_are_within_the_limits() {
    let regexes: String = (0..1000).map(|number| format!(r"'re:\w{{15}}a{number}',")).collect();
    let contract = Contract::parse(&format!("never_kernels = [{regexes}]"), "test").unwrap();
    assert!(contract.never_kernels[999].matches("größe_des_kernels_a999"));
}

#[test]
fn an_error_cannot_drive_the_terminal() {
    refused("\"\\u001b[2J\" = 1", &["`\\u{1b}[2J`"]);
}

#[test]
fn a_contract_around_a_block_needs_no_region() {
    assert!(Contract::parse("threads = 'own'\nallow = ['host-sync']", "test").is_ok());
    assert_says(Contract::parse("\nforbid = ['sink']", "test").unwrap_err(), &["test:2: forbid", "`sink`"]);
}

#[test]
fn contracts_on_one_line_have_locations_of_their_own() {
    let rules = Rules::parse("contract = [{ launches = 1 }, { launches = 2 }]", "g.toml").unwrap();
    assert_ne!(rules.contracts[0].location, rules.contracts[1].location);
}

#[test]
fn a_damaged_file_is_read_or_refused_on_one_line_that_names_it() {
    let sound = std::fs::read_to_string(super::fixture("guard.toml")).unwrap();
    let sound: Vec<char> = sound
        .lines()
        .filter(|line| !line.starts_with("baseline"))
        .flat_map(|line| line.chars().chain(['\n']))
        .collect();
    assert!(Rules::parse(&String::from_iter(&sound), "g.toml").is_ok());
    let marks: Vec<char> = "[]{}=,.\"'#-\\ \r\n\0é09e".chars().collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let mut damaged = sound.clone();
        let start = random.usize(..sound.len() - 8);
        damaged.splice(start..start + random.usize(..8), random.choice(&marks).copied());
        if let Err(error) = Rules::parse(&String::from_iter(damaged), "g.toml") {
            let error = error.to_string();
            assert!(error.starts_with("g.toml:") && !error.contains('\n'), "{error}");
        }
    }
}
