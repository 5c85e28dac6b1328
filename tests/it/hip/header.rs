//! Slots and parameters, against HIP's header and against a stored copy of what it says.

use std::collections::HashMap;
use std::{env, fs};

use regex::Regex;
use rocprof_guard::hip::{
    self, MAX_WORDS, REGISTER_FUNCTION_SLOT, REGISTER_MANAGED_VAR_SLOT, REGISTER_VAR_SLOT,
};

use crate::support::{project, rocm};

/// A line for each function: its slot, name and count of words, then `name@word` for each parameter. A `*` follows a
/// stream, event or graph. Set `STORE_HIP_FACTS=1` to write it from the header.
const STORED: &str = "tests/fixtures/hip/functions.txt";

fn stored() -> String {
    fs::read_to_string(project(STORED)).unwrap()
}

/// The members of a dispatch table, after its size.
fn members(header: &str, table: &str) -> Vec<String> {
    let body = header.split(&format!("struct {table} {{")).nth(1).unwrap().split("};").next().unwrap();
    Regex::new(r"(\w+)_fn;").unwrap().captures_iter(body).map(|found| found[1].to_owned()).collect()
}

fn describe(parameters: &str) -> Option<String> {
    let (mut register, mut stack, mut text) = (0, 6, String::new());
    for parameter in parameters.split(',').map(str::trim).filter(|text| !["", "void"].contains(text)) {
        let (kind, name) = parameter.rsplit_once([' ', '*', '\n']).unwrap();
        let kind = if parameter.contains('*') { "" } else { kind.split_whitespace().last().unwrap() };
        let words = match kind {
            "float" => return None,
            "dim3" => 2,
            "hipExtent" => 3,
            "hipPitchedPtr" => 4,
            "hipIpcMemHandle_t" | "hipIpcEventHandle_t" => 8,
            _ => 1,
        };
        let next = if words <= 2 && register + words <= 6 { &mut register } else { &mut stack };
        let is_handle = ["hipStream_t", "hipEvent_t", "hipGraph_t", "hipGraphExec_t"].contains(&kind);
        text += &format!(" {name}@{next}{}", if is_handle { "*" } else { "" });
        *next += words;
    }
    Some(format!("{}{text}", if stack > 6 { stack } else { register }))
}

/// Whether the table's row agrees with a line of facts.
fn check(line: &str) {
    let fields: Vec<_> = line.split(' ').collect();
    let name = fields[1];
    let function = hip::function(name).unwrap_or_else(|| panic!("{name} is not in the table"));
    assert_eq!(
        [function.slot.into(), function.words()].map(|n| n.to_string()),
        [fields[0], fields[2]],
        "{name}"
    );
    // Each word holds 100 more than its place.
    let words: Vec<_> = (100..).take(MAX_WORDS).collect();
    let handles: Vec<_> = function.handles(&words).map(|word| word as usize - 100).collect();
    let own = function.parameters().map(|(parameter, word)| {
        format!("{parameter}@{word}{}", if handles.contains(&word) { "*" } else { "" })
    });
    let own: Vec<_> = own.collect();
    // A few `_spt` forms spell a parameter differently.
    let compared =
        |text: &str| text[if name.ends_with("_spt") { text.find('@').unwrap() } else { 0 }..].to_owned();
    if !own.is_empty() || line.contains('*') {
        let expected: Vec<_> = fields[3..].iter().map(|text| compared(text)).collect();
        assert_eq!(own.iter().map(|text| compared(text)).collect::<Vec<_>>(), expected, "{name}");
    }
}

#[test]
fn the_table_agrees_with_the_stored_facts() {
    stored().lines().for_each(check);
    let mut slots: Vec<_> = hip::functions().map(|function| function.slot).collect();
    slots.sort_unstable();
    assert!(slots.is_sorted_by(|a, b| a < b), "two functions have one slot");
    let last: u16 = stored().lines().last().unwrap().split(' ').next().unwrap().parse().unwrap();
    assert_eq!(slots.iter().filter(|&&slot| slot <= last).count(), stored().lines().count());
}

#[test]
fn no_call_that_matters_is_left_undecoded() {
    let matters =
        "^hip(Drv|Ext|Module|Hcc|Host)*(Memcpy|Memset|Malloc|Launch|Free)|Synchronize|GraphAdd.*Node";
    let matters = Regex::new(matters).unwrap();
    for function in hip::functions().filter(|function| matters.is_match(function.call.name)) {
        assert_ne!(function.call.role, rocprof_guard::event::Role::Other, "{}", function.call.name);
    }
}

#[test]
fn the_table_agrees_with_hips_header() {
    let Some(rocm) = rocm() else { return };
    // A distribution's HIP is under /usr.
    let places = [rocm, "/usr".into()].map(|root| root.join("include/hip/amd_detail/hip_api_trace.hpp"));
    let header = places.iter().find_map(|path| fs::read_to_string(path).ok()).expect("HIP's header");
    let header = Regex::new(r"//.*").unwrap().replace_all(&header, "");
    let typedef = Regex::new(r"typedef\s+hipError_t\s*\(\*t_(\w+)\)\s*\(([^)]*)\)").unwrap();
    let types: HashMap<_, _> =
        typedef.captures_iter(&header).map(|found| (found[1].to_owned(), describe(&found[2]))).collect();
    let facts: String = (members(&header, "HipDispatchTable").iter().enumerate())
        .filter_map(|(slot, name)| Some(format!("{slot} {name} {}\n", types.get(name)?.as_ref()?)))
        .collect();
    if env::var_os("STORE_HIP_FACTS").is_some() {
        fs::write(project(STORED), &facts).unwrap();
    }
    facts.lines().for_each(check);

    let compiler = members(&header, "HipCompilerDispatchTable");
    assert_eq!(
        [REGISTER_FUNCTION_SLOT, REGISTER_VAR_SLOT, REGISTER_MANAGED_VAR_SLOT]
            .map(|slot| &compiler[slot as usize]),
        ["__hipRegisterFunction", "__hipRegisterVar", "__hipRegisterManagedVar"]
    );
}
