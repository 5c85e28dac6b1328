//! The guard's table of HIP arguments, against the SDK's own header.

use std::collections::HashMap;
use std::fs;

use regex::Regex;
use rocprof_guard::sdk::hip::table::{FUNCTIONS, Role, look_up};

use crate::support::rocm;

/// Each function's parameters, by the word that they start at.
fn parameters(header: &str) -> HashMap<String, HashMap<usize, String>> {
    let header = Regex::new(r"(?m)//.*|^\s*#.*").unwrap().replace_all(header, "").into_owned();
    let function = Regex::new(r"struct\s*\{([^{}]*)\}\s*(\w+);").unwrap();
    let small = Regex::new(r"^(unsigned int|unsigned|int|uint32_t|hipMemcpyKind) \w+$").unwrap();
    let lay_out = |body: &str| {
        let (mut offset, mut words) = (0_usize, HashMap::new());
        for parameter in body.split(';').map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")) {
            let size = if small.is_match(&parameter) { 4 } else { 8 };
            offset = offset.next_multiple_of(size);
            let is_extent = parameter.contains("hipExtent ");
            for word in (offset / 8..).take(if is_extent { 3 } else { 1 }).filter(|_| offset % 8 == 0) {
                words.insert(word, parameter.clone());
            }
            offset += if is_extent { 24 } else { size };
        }
        words
    };
    function.captures_iter(&header).map(|found| (found[2].to_owned(), lay_out(&found[1]))).collect()
}

#[test]
fn each_letter_is_on_a_parameter_of_its_kind_and_no_spelling_is_left_out() {
    let Some(rocm) = rocm() else { return };
    let functions =
        parameters(&fs::read_to_string(rocm.join("include/rocprofiler-sdk/hip/api_args.h")).unwrap());
    let kinds: HashMap<_, _> = [
        ('d', r"void\*+ dst"),
        ('s', r"void\*+ src"),
        ('n', r"(?i)size_t\*? (size|count|bytecount|width|height)|hipExtent "),
        ('c', r"size_t (count|numOps)"),
        ('k', r"^hipMemcpyKind "),
        ('p', r"\* |Array_t |hipDeviceptr_t |hipPitchedPtr "),
        ('o', r"void\*\* |hipDeviceptr_t\* "),
        ('O', r"hipPitchedPtr\* "),
        ('w', r"size_t\* pitch"),
        ('q', r"^hipStream_t "),
        ('e', r"^hipEvent_t "),
        ('g', r"^hipGraphExec_t "),
    ]
    .map(|(letter, kind)| (letter, Regex::new(kind).unwrap()))
    .into();
    for (name, parameters) in &functions {
        for (word, letter) in look_up(name).1.chars().enumerate().filter(|&(_, letter)| letter != '.') {
            let parameter = parameters.get(&word);
            assert!(
                parameter.is_some_and(|text| kinds[&letter].is_match(text)),
                "{name}: {letter} is on {parameter:?}"
            );
        }
    }

    let listed: Vec<_> = FUNCTIONS.iter().flat_map(|(_, _, names)| names.iter().copied()).collect();
    let unknown: Vec<_> = listed.iter().filter(|name| !functions.contains_key(**name)).collect();
    assert!(unknown.is_empty(), "not in this SDK: {unknown:?}");
    let matters =
        Regex::new(r"^hip(Drv|Ext|Module|Hcc|Host)*(Memcpy|Malloc|Launch|Free)|Synchronize").unwrap();
    let has_no_effect = Regex::new(r"DtoD|DtoA|AtoD|AtoA|ArrayToArray|HostFunc").unwrap();
    for name in functions.keys().filter(|name| matters.is_match(name) && !has_no_effect.is_match(name)) {
        assert_ne!(look_up(name).0, Role::Other, "{name} is not in the table");
    }
}
