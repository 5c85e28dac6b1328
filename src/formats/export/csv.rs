//! rocprofv3's CSV files, with the columns of ROCm 7.0.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use super::catalog::{Catalog, Kernel, property, property_names};
use super::record::{Call, Family, Kind, Operation, Record};
use super::staging::{Part, Staging};
use super::{Run, Writer};
use crate::event::{Agent, Copy, Dispatch, Span};

const KERNEL_COLUMNS: &str = "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name \
    Correlation_Id Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count \
    Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z";
const COUNTER_COLUMNS: &str = "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id Grid_Size Kernel_Id \
    Kernel_Name Workgroup_Size LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count Counter_Name \
    Counter_Value Start_Timestamp End_Timestamp";
const COPY_COLUMNS: &str = "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id Start_Timestamp End_Timestamp";
const CALL_COLUMNS: &str =
    "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp";

/// Stream ids come from the SDK's stream callbacks, which on 1.0.0 kill programs that use `hipStreamPerThread`.
const STREAM: u64 = 0;

/// A table gets its file with its first row.
#[derive(Default)]
pub struct Tables {
    files: BTreeMap<Part, BufWriter<File>>,
    row: Row,
}

impl Writer for Tables {
    fn write(&mut self, record: &Record, catalog: &Catalog, staging: &Staging) -> io::Result<()> {
        let row = &mut self.row;
        let (part, columns) = match *record {
            Record::Kernel { dispatch, span } => {
                row.kernel(dispatch, span, catalog);
                (Part::Kernels, KERNEL_COLUMNS)
            }
            Record::Counters { dispatch, span, values } => {
                for &(counter, value) in values {
                    row.counter(dispatch, span, (catalog.counter_name(counter), value), catalog);
                }
                (Part::Counters, COUNTER_COLUMNS)
            }
            Record::Copy { copy, span, .. } => {
                row.copy(copy, span, catalog);
                (Part::Copies, COPY_COLUMNS)
            }
            Record::Call(ref call) => {
                row.call(call, catalog);
                match call.kind.family {
                    Family::Hip => (Part::Hip, CALL_COLUMNS),
                    Family::Hsa => (Part::Hsa, CALL_COLUMNS),
                    Family::Marker | Family::Gpu => (Part::Markers, CALL_COLUMNS),
                }
            }
            _ => return Ok(()),
        };
        let file = match self.files.entry(part) {
            Entry::Occupied(file) => file.into_mut(),
            Entry::Vacant(slot) => slot.insert(create_table(staging, part, columns.split(' '))?),
        };
        row.move_to(file)
    }

    fn finish(mut self: Box<Self>, run: &Run, staging: &Staging) -> io::Result<()> {
        self.files.values_mut().try_for_each(Write::flush)?;
        if self.files.is_empty() && run.notes.is_blank() {
            return Ok(());
        }
        if !run.catalog.agents.is_empty() {
            let identity = ["Node_Id", "Logical_Node_Id", "Agent_Type"].into_iter();
            let columns =
                identity.chain(property_names()).chain(["Name", "Vendor_Name", "Product_Name", "Model_Name"]);
            let mut file = create_table(staging, Part::Agents, columns)?;
            run.catalog.agents.iter().for_each(|agent| self.row.agent(agent));
            self.row.move_to(&mut file)?;
            file.flush()?;
        }
        let mut file = staging.create(Part::Notes)?;
        serde_json::to_writer(&mut file, run.notes)?;
        file.flush()
    }
}

fn create_table<'a>(
    staging: &Staging,
    part: Part,
    columns: impl Iterator<Item = &'a str>,
) -> io::Result<BufWriter<File>> {
    let mut file = staging.create(part)?;
    let mut header = Row::default();
    columns.fold(&mut header, |header, column| header.text(column)).end();
    header.move_to(&mut file)?;
    Ok(file)
}

/// Text being built. As in rocprofv3's files, strings are always quoted and numbers never.
#[derive(Default)]
struct Row(Vec<u8>);

impl Row {
    fn kernel(&mut self, dispatch: &Dispatch, span: Span, catalog: &Catalog) {
        let kernel = catalog.kernel(dispatch.kernel);
        self.text(Kind::DISPATCH.name).agent_id(catalog.logical_node(dispatch.agent));
        self.numbers([dispatch.queue.0, STREAM, dispatch.thread.0.into(), dispatch.id.0, dispatch.kernel.0]);
        self.text(kernel.name())
            .numbers([dispatch.correlation, span.start, span.end])
            .resources(dispatch, kernel);
        self.numbers(dispatch.workgroup.map(u64::from)).numbers(dispatch.grid.map(u64::from)).end();
    }

    fn counter(&mut self, dispatch: &Dispatch, span: Span, (name, value): (&str, f64), catalog: &Catalog) {
        let kernel = catalog.kernel(dispatch.kernel);
        let product = |sides: [u64; 3]| sides.into_iter().fold(1, u64::saturating_mul);
        self.numbers([dispatch.correlation, dispatch.id.0]).agent_id(catalog.logical_node(dispatch.agent));
        self.numbers([dispatch.queue.0, catalog.process.pid.into(), dispatch.thread.0.into()]);
        self.numbers([product(dispatch.grid.map(u64::from)), dispatch.kernel.0]).text(kernel.name());
        self.numbers([product(dispatch.workgroup.map(u64::from))]).resources(dispatch, kernel);
        self.text(name).cell(&counter_value(value)).numbers([span.start, span.end]).end();
    }

    fn resources(&mut self, dispatch: &Dispatch, kernel: &Kernel) -> &mut Self {
        let symbol = &kernel.symbol;
        self.numbers([kernel.lds_block_bytes()]);
        self.numbers([dispatch.scratch_bytes, symbol.vgprs, symbol.accum_vgprs, symbol.sgprs].map(u64::from))
    }

    fn copy(&mut self, copy: &Copy, span: Span, catalog: &Catalog) {
        self.text(Kind::COPY.name).text(Operation::copy(copy.direction).name).numbers([STREAM]);
        self.agent_id(catalog.logical_node(copy.from)).agent_id(catalog.logical_node(copy.to));
        self.numbers([copy.correlation, span.start, span.end]).end();
    }

    fn call(&mut self, call: &Call, catalog: &Catalog) {
        self.text(call.kind.name)
            .text(call.label())
            .numbers([catalog.process.pid.into(), call.thread.0.into()]);
        self.numbers([call.correlation, call.span.start, call.span.end]).end();
    }

    fn agent(&mut self, agent: &Agent) {
        self.numbers([agent.node.into(), agent.logical_node.into()]).text(if agent.is_gpu {
            "GPU"
        } else {
            "CPU"
        });
        self.numbers(property_names().map(|name| property(agent, name)));
        self.text(&agent.name).text(&agent.vendor).text(&agent.product).text(&agent.model).end();
    }

    fn agent_id(&mut self, node: u32) -> &mut Self {
        self.0.extend(b"\"Agent ");
        self.0.extend(itoa::Buffer::new().format(node).as_bytes());
        self.cell("\"")
    }

    fn numbers(&mut self, numbers: impl IntoIterator<Item = u64>) -> &mut Self {
        numbers.into_iter().fold(self, |row, number| row.cell(itoa::Buffer::new().format(number)))
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.0.extend(if needs_guard(text) { "\"'" } else { "\"" }.as_bytes());
        for piece in text.split_inclusive('"') {
            self.0.extend(piece.as_bytes());
            if piece.ends_with('"') {
                self.0.push(b'"');
            }
        }
        self.cell("\"")
    }

    fn cell(&mut self, cell: &str) -> &mut Self {
        self.0.extend(cell.as_bytes());
        self.0.push(b',');
        self
    }

    fn end(&mut self) {
        self.0.pop();
        self.0.push(b'\n');
    }

    fn move_to(&mut self, file: &mut impl Write) -> io::Result<()> {
        let written = file.write_all(&self.0);
        self.0.clear();
        written
    }
}

/// As C++ streams print it for rocprofv3: six decimals from 1 up, else scientific with eight.
fn counter_value(value: f64) -> String {
    if value >= 1.0 {
        return format!("{value:.6}");
    }
    let scientific = format!("{value:.8e}");
    match scientific.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => scientific.to_lowercase(),
    }
}

/// Whether a spreadsheet would run this text. Text that only looks guarded is guarded too, so that
/// [`unguard`] can tell the two apart.
fn needs_guard(text: &str) -> bool {
    text.trim_start_matches(['\'', ' ']).starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
}

/// Removes the apostrophe that an export puts before a name which would start a spreadsheet formula.
pub fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_as_rocprofv3_prints_them() {
        let printed = [16384.0, 0.0, 0.25, -3.0, f64::NAN, f64::INFINITY].map(counter_value);
        assert_eq!(
            printed,
            ["16384.000000", "0.00000000e+00", "2.50000000e-01", "-3.00000000e+00", "nan", "inf"]
        );
    }

    #[test]
    fn any_name_comes_back_and_none_starts_a_formula() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let letters = ['=', '+', '-', '@', '\'', '"', ',', ' ', '\t', '\n', '\r', 'a', 'é'];
            let name: String =
                (0..random.usize(0..5)).map(|_| letters[random.usize(..letters.len())]).collect();
            let mut row = Row::default();
            row.text(&name).numbers([7]).end();
            let mut reader = ::csv::ReaderBuilder::new().has_headers(false).from_reader(&row.0[..]);
            let cells = reader.records().next().unwrap().unwrap();
            assert!(
                !cells[0].trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']),
                "{name:?}"
            );
            assert_eq!((unguard(&cells[0]), &cells[1]), (name.as_str(), "7"));
        }
    }
}
