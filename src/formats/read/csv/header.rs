//! Finds a CSV file's header, and tells from its names what the file holds.

use super::split::{Cell, Split, line_length, split};
use crate::formats::read::error::{InputError, Result};
use crate::formats::read::input::Buffer;
use crate::formats::read::limits::{self, MAX_COLUMNS, MAX_TITLE_LINES};

macro_rules! columns {
    ($($column:ident $name:literal $(| $other:literal)*,)*) => {
        /// The columns that are read. All others are passed over.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Column { $($column,)* }

        const NAMES: &[(Column, &[&str])] = &[$((Column::$column, &[$name $(, $other)*]),)*];
    };
}

columns! {
    Guid "Guid",
    ProcessId "Process_Id" | "PID",
    ThreadId "Thread_Id",
    CorrelationId "Correlation_Id",
    Start "Start_Timestamp",
    End "End_Timestamp",
    DispatchId "Dispatch_Id",
    AgentId "Agent_Id" | "GPU_ID",
    QueueId "Queue_Id",
    KernelId "Kernel_Id",
    KernelName "Kernel_Name",
    Grid "Grid_Size",
    GridX "Grid_Size_X",
    GridY "Grid_Size_Y",
    GridZ "Grid_Size_Z",
    Workgroup "Workgroup_Size",
    WorkgroupX "Workgroup_Size_X",
    WorkgroupY "Workgroup_Size_Y",
    WorkgroupZ "Workgroup_Size_Z",
    Scratch "Scratch_Size" | "Private_Segment_Size" | "Scratch_Per_Workitem",
    Lds "LDS_Block_Size" | "Group_Segment_Size",
    LdsPerWorkgroup "LDS_Per_Workgroup",
    CounterName "Counter_Name",
    CounterValue "Counter_Value",
    SampleTime "Timestamp",
    ReplayPass "Replay_Pass",
    Domain "Domain",
    Function "Function",
    Direction "Direction",
    NodeId "Node_Id",
    LogicalNodeId "Logical_Node_Id",
    AgentType "Agent_Type",
    Name "Name",
    Calls "Calls",
    RecordKind "Kind",
    ExecMask "Exec_Mask",
}

impl Column {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }

    /// Whatever the letter case, and whatever stands between the words.
    pub fn named(heading: &[u8]) -> Option<Self> {
        fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
            text.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase)
        }
        let matches = |name: &&str| letters(name.as_bytes()).eq(letters(heading));
        NAMES.iter().find(|(_, names)| names.iter().any(matches)).map(|(column, _)| *column)
    }
}

/// In the order in which a run's files are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Agents,
    Counters,
    Calls,
    Kernels,
    Copies,
    /// One of rocprofv3's other tables, such as statistics. No rule needs it.
    Unused,
}

#[derive(Clone, Debug)]
pub struct Header {
    pub kind: Kind,
    pub delimiter: u8,
    /// How many cells a row has.
    pub width: usize,
    /// The same without the empty headings at its end.
    pub named_width: usize,
    places: [Option<u16>; NAMES.len()],
    doubled: Option<Column>,
}

impl Header {
    /// Consumes the header and the lines above it. `None` if this is no table of rocprofv3's.
    pub fn find(buffer: &mut Buffer) -> Result<Option<Self>> {
        let mut cells = Vec::new();
        while buffer.line() <= MAX_TITLE_LINES as u64 + 1 && !(buffer.rest().is_empty() && buffer.is_last()) {
            let Some(length) = line_length(buffer.rest()).or(buffer.is_last().then(|| buffer.rest().len()))
            else {
                buffer.extend()?;
                continue;
            };
            let line = &buffer.rest()[..length];
            let header = b",;\t|".iter().find_map(|&delimiter| Self::parse(line, delimiter, &mut cells));
            if let Some(header) = &header {
                header.validate().map_err(|error| error.on_line(buffer.line()))?;
            }
            // In a file that ends its lines in one way, the other character must not let this go on for ever.
            if header.is_none() && buffer.offset() > (MAX_TITLE_LINES << 10) as u64 {
                break;
            }
            buffer.consume((length + 1).min(buffer.rest().len()));
            if header.is_some() {
                return Ok(header);
            }
        }
        Ok(None)
    }

    fn parse(line: &[u8], delimiter: u8, cells: &mut Vec<Cell>) -> Option<Self> {
        let Split::Row(_) = split(line, true, delimiter, cells) else { return None };
        let named_width = cells.iter().rposition(|cell| !cell.is_blank(line))? + 1;
        let mut header = Self {
            kind: Kind::Unused,
            delimiter,
            width: cells.len(),
            named_width,
            places: [None; NAMES.len()],
            doubled: None,
        };
        for (cell, place) in cells.iter().take(MAX_COLUMNS).zip(0..) {
            if let Some(column) = Column::named(cell.raw(line))
                && header.places[column as usize].replace(place).is_some()
            {
                header.doubled = Some(column);
            }
        }
        header.kind = header.recognise()?;
        Some(header)
    }

    fn recognise(&self) -> Option<Kind> {
        use Column::*;
        let has_two = |columns: &[Column]| columns.iter().filter(|&&column| self.has(column)).count() >= 2;
        let is_dispatch = has_two(&[KernelName, DispatchId, QueueId]);
        if has_two(&[CounterName, CounterValue])
            || (is_dispatch && (self.has(CounterName) || self.has(CounterValue)))
        {
            Some(Kind::Counters)
        } else if is_dispatch {
            Some(Kind::Kernels)
        } else if has_two(&[Domain, Function]) {
            Some(Kind::Calls)
        } else if has_two(&[Direction, CorrelationId]) {
            Some(Kind::Copies)
        } else if has_two(&[NodeId, AgentType]) {
            Some(Kind::Agents)
        } else {
            let others =
                [[Name, Calls], [RecordKind, CorrelationId], [RecordKind, Start], [ExecMask, DispatchId]];
            others.iter().any(|columns| has_two(columns)).then_some(Kind::Unused)
        }
    }

    fn validate(&self) -> Result<()> {
        use Column::*;
        limits::check(self.width, MAX_COLUMNS, "columns")?;
        let needed: &[Column] = match self.kind {
            Kind::Counters if self.is_from_compute() => {
                &[DispatchId, AgentId, KernelName, CounterName, CounterValue]
            }
            Kind::Kernels if self.is_from_compute() => {
                return Err(InputError::new(
                    "this is rocprof-compute's table with a column for each counter, which joins several runs; \
                     check its tables that have a Counter_Name column, or its rocpd databases",
                ));
            }
            Kind::Counters => &[DispatchId, AgentId, QueueId, KernelName, CounterName, CounterValue],
            Kind::Kernels => &[AgentId, QueueId, KernelName],
            Kind::Calls => &[ThreadId, CorrelationId, Start, End],
            Kind::Copies => &[Start, End],
            Kind::Agents => &[Name],
            Kind::Unused => return Ok(()),
        };
        if let Some(missing) = needed.iter().find(|&&column| !self.has(column)) {
            return Err(InputError::new(format!("the header has no {} column", missing.name())));
        }
        match self.doubled {
            Some(column) => Err(InputError::new(format!("the header has two {} columns", column.name()))),
            None => Ok(()),
        }
    }

    #[inline]
    pub fn place(&self, column: Column) -> Option<usize> {
        self.places[column as usize].map(usize::from)
    }

    pub fn has(&self, column: Column) -> bool {
        self.place(column).is_some()
    }

    /// Whether a row of these cells names the same columns in the same places.
    pub fn is_repeated_by<'a>(&self, cells: impl Iterator<Item = &'a [u8]>) -> bool {
        let mut places = [None; NAMES.len()];
        for (cell, place) in cells.zip(0..) {
            if let Some(column) = Column::named(cell) {
                places[column as usize] = Some(place);
            }
        }
        places == self.places
    }

    pub fn has_times(&self) -> bool {
        self.has(Column::Start) && self.has(Column::End) && !self.is_streamed()
    }

    /// Streaming counters have a row for each sample, and 0 for the times of its dispatch.
    pub fn is_streamed(&self) -> bool {
        self.kind == Kind::Counters && self.has(Column::SampleTime)
    }

    /// rocprof-compute renames columns, leaves out the queue, and numbers dispatches anew from 0.
    pub fn is_from_compute(&self) -> bool {
        self.has(Column::LdsPerWorkgroup)
    }

    /// A column of numbers that this kind of file always has, by which a repeated header can be told.
    pub fn numeric_column(&self) -> Column {
        match self.kind {
            Kind::Agents => Column::NodeId,
            Kind::Counters | Kind::Kernels => Column::AgentId,
            Kind::Calls | Kind::Copies | Kind::Unused => Column::CorrelationId,
        }
    }

    /// The place of the column that holds the user's text.
    pub fn free_text(&self) -> Option<usize> {
        self.place(Column::KernelName).or(self.place(Column::Function))
    }
}
