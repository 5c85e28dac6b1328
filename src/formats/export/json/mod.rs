//! rocprofv3's results JSON.
//!
//! Each list of records grows in a scratch file of its own, and they are joined at the end behind the tables
//! that they refer to, so that a reader can stream the file.

mod records;
pub mod tables;

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use serde::Serialize;
use serde_json::json;

use self::tables::Kinds;
use super::catalog::Catalog;
use super::record::{Family, Kind, Operation, Record};
use super::staging::{Part, Staging};
use super::{Run, Writer};

/// Scripts expect these in every file.
const UNTRACED_LISTS: [&str; 7] = [
    "rccl_api",
    "memory_allocation",
    "scratch_memory",
    "rocdecode_api",
    "rocjpeg_api",
    "pc_sample_host_trap",
    "pc_sample_stochastic",
];

pub struct Results {
    kinds: Kinds,
    counters: Spool,
    kernels: Spool,
    copies: Spool,
    hip: Spool,
    hsa: Spool,
    markers: Spool,
    marker_texts: Spool,
}

impl Results {
    pub fn new(staging: &Staging) -> io::Result<Self> {
        let spool = || staging.scratch().map(|file| Spool { file, is_empty: true });
        Ok(Self {
            kinds: Kinds::default(),
            counters: spool()?,
            kernels: spool()?,
            copies: spool()?,
            hip: spool()?,
            hsa: spool()?,
            markers: spool()?,
            marker_texts: spool()?,
        })
    }
}

impl Writer for Results {
    fn write(&mut self, record: &Record, _: &Catalog, _: &Staging) -> io::Result<()> {
        match *record {
            Record::Kernel { dispatch, span } => {
                self.kinds.add(Kind::DISPATCH, Operation::COMPLETE);
                self.kernels.push(&records::kernel(dispatch, span))
            }
            Record::Counters { dispatch, span, values } => {
                self.counters.push(&records::counters(dispatch, span, values))
            }
            Record::Copy { thread, copy, span } => {
                self.kinds.add(Kind::COPY, Operation::copy(copy.direction));
                self.copies.push(&records::copy(thread, copy, span))
            }
            Record::Call(ref call) => {
                self.kinds.add(call.kind, call.operation);
                if let Some(text) = call.text {
                    self.marker_texts.push(&records::Text { key: call.correlation, value: text })?;
                }
                match call.kind.family {
                    Family::Hip => self.hip.push(&records::hip_call(call)),
                    Family::Hsa => self.hsa.push(&records::call(call)),
                    Family::Marker | Family::Gpu => self.markers.push(&records::call(call)),
                }
            }
            _ => Ok(()),
        }
    }

    fn finish(self: Box<Self>, run: &Run, staging: &Staging) -> io::Result<()> {
        let catalog = run.catalog;
        let out = &mut staging.create(Part::Json)?;
        // AMD's tests unwrap this only if the key is alone and the list has one element.
        write!(out, r#"{{"rocprofiler-sdk-tool":[{{"metadata":"#)?;
        serde_json::to_writer(&mut *out, &tables::metadata(run))?;
        write_list(out, r#","agents":"#, catalog.agents.iter().map(tables::agent))?;
        write_list(out, r#","counters":"#, tables::counters(catalog))?;
        write_list(out, r#","strings":{"callback_records":[],"buffer_records":"#, self.kinds.list())?;
        self.marker_texts.append_to(out, r#","marker_api":"#)?;
        write!(
            out,
            r#","correlation_id":{},"counters":{}}}"#,
            json!({"external": []}),
            json!({"dimension_ids": []})
        )?;
        write_list(out, r#","code_objects":"#, catalog.code_objects.values().map(tables::code_object))?;
        write_list(out, r#","kernel_symbols":"#, tables::kernel_symbols(catalog))?;
        write!(out, r#","host_functions":[],"summary":[]"#)?;
        self.counters.append_to(out, r#","callback_records":{"counter_collection":"#)?;
        self.kernels.append_to(out, r#"},"buffer_records":{"kernel_dispatch":"#)?;
        self.hip.append_to(out, r#","hip_api":"#)?;
        self.hsa.append_to(out, r#","hsa_api":"#)?;
        self.markers.append_to(out, r#","marker_api":"#)?;
        self.copies.append_to(out, r#","memory_copy":"#)?;
        UNTRACED_LISTS.iter().try_for_each(|list| write!(out, r#","{list}":[]"#))?;
        writeln!(out, "}}}}]}}")?;
        out.flush()
    }
}

fn write_list(
    out: &mut impl Write,
    before: &str,
    items: impl Iterator<Item = impl Serialize>,
) -> io::Result<()> {
    out.write_all(before.as_bytes())?;
    Ok(serde::Serializer::collect_seq(&mut serde_json::Serializer::new(out), items)?)
}

/// The elements of one list.
struct Spool {
    file: BufWriter<File>,
    is_empty: bool,
}

impl Spool {
    fn push(&mut self, element: &impl Serialize) -> io::Result<()> {
        if !std::mem::take(&mut self.is_empty) {
            self.file.write_all(b",")?;
        }
        Ok(serde_json::to_writer(&mut self.file, element)?)
    }

    fn append_to(self, out: &mut BufWriter<File>, before: &str) -> io::Result<()> {
        let mut file = self.file.into_inner()?;
        file.rewind()?;
        write!(out, "{before}[")?;
        io::copy(&mut file, out)?;
        write!(out, "]")
    }
}
