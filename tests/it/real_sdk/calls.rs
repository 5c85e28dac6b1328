//! Each spelling of a copy, a wait and an allocation has exactly the effects that it should.

use rocprof_guard::event::Effect::{self, *};
use rocprof_guard::rules;

use super::rig::alone;

const BLOCKS_TO_HOST: &[Effect] = &[HostSync, DeviceToHost];
const BLOCKS_TO_DEVICE: &[Effect] = &[HostSync, HostToDevice];

/// The ranges of the scene `calls`. With slow kernels, the scene itself prints which calls waited.
const EXPECTED: &[(&str, &[Effect])] = &[
    ("to host", BLOCKS_TO_HOST),
    ("to device", BLOCKS_TO_DEVICE),
    ("on device", &[]),
    ("default to host", BLOCKS_TO_HOST),
    ("default to device", BLOCKS_TO_DEVICE),
    ("wrong kind to host", BLOCKS_TO_HOST),
    ("with stream to pinned", BLOCKS_TO_HOST),
    ("with stream to device", BLOCKS_TO_DEVICE),
    ("async to pinned", &[DeviceToHost]),
    ("async to pageable", BLOCKS_TO_HOST),
    ("async from pinned", &[HostToDevice]),
    ("async from pageable", &[HostToDevice]),
    ("async from large pageable", BLOCKS_TO_DEVICE),
    ("async on device", &[]),
    ("async to registered", &[DeviceToHost]),
    ("async to unregistered", BLOCKS_TO_HOST),
    ("driver to host", BLOCKS_TO_HOST),
    ("driver to device", BLOCKS_TO_DEVICE),
    ("driver on device", &[]),
    ("driver async to pinned", &[DeviceToHost]),
    ("driver async to pageable", BLOCKS_TO_HOST),
    ("driver async from pinned", &[HostToDevice]),
    ("symbol to host", BLOCKS_TO_HOST),
    ("symbol to device", BLOCKS_TO_DEVICE),
    ("symbol async to pinned", &[DeviceToHost]),
    ("symbol async from pinned", &[HostToDevice]),
    ("symbol address on device", &[]),
    ("2D to host", BLOCKS_TO_HOST),
    ("2D to device", BLOCKS_TO_DEVICE),
    ("2D async to pinned", &[DeviceToHost]),
    ("driver 2D to host", BLOCKS_TO_HOST),
    ("3D to host", BLOCKS_TO_HOST),
    ("3D async to pinned", &[DeviceToHost]),
    ("device wait", &[HostSync]),
    ("stream wait", &[HostSync]),
    ("event wait", &[HostSync]),
    ("wait on the GPU", &[]),
    ("poll", &[]),
    ("fill", &[]),
    ("fill pinned", &[HostSync]),
    ("unregister", &[HostSync]),
    ("allocate", &[Allocation]),
    ("free", &[HostSync]),
    ("free null", &[]),
    ("allocate pinned", &[Allocation]),
    ("free pinned", &[HostSync]),
    ("allocate managed", &[Allocation]),
    ("allocate pitched", &[Allocation]),
    ("pitched to pinned", &[DeviceToHost]),
    // The pool grows, behind the null stream's work.
    ("allocate async", &[HostSync, Allocation]),
    ("pooled to pinned", &[DeviceToHost]),
    ("free async", &[]),
];

fn assert_effects(program: &str) {
    let clauses =
        "region = 're:.*'\nforbid = ['host-sync', 'allocation', 'device-to-host', 'host-to-device']";
    let run = alone().play(program, "calls 1").with_contract(clauses).exits(86);
    assert_eq!(run.report().regions.len(), EXPECTED.len(), "{run}");
    let findings = run.only_findings(rules::CONTRACT_FORBIDDEN);
    let mistake = |&(region, expected): &(&str, &[Effect])| {
        let in_region = findings.iter().filter(|finding| finding.place.region.as_deref() == Some(region));
        let kinds: Vec<_> = in_region.filter_map(|finding| finding.place.kind.as_deref()).collect();
        let is_right =
            kinds.len() == expected.len() && expected.iter().all(|each| kinds.contains(&each.name()));
        (!is_right).then(|| format!("{region}: expected {expected:?}, found {kinds:?}"))
    };
    let mistakes: Vec<_> = EXPECTED.iter().filter_map(mistake).collect();
    assert!(mistakes.is_empty(), "{mistakes:#?}");
}

#[test]
fn every_spelling_has_its_effects() {
    needs!(Sdk);
    assert_effects("scenes");
}

#[test]
fn every_per_thread_spelling_has_its_effects() {
    needs!(Sdk);
    assert_effects("scenes-per-thread");
}
