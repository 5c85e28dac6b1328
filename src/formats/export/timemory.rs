//! The Python call tree as timemory's `trip_count` files, which rocprofiler-systems writes.

use std::io::{self, Write};

use serde_json::json;

use super::catalog::Catalog;
use super::record::Record;
use super::staging::{Part, Staging};
use super::{Run, Writer};
use crate::report::CallNode;

const METRIC: &str = "trip_count";

/// The checker has the tree already, so there is nothing to stream.
pub struct TripCounts;

impl Writer for TripCounts {
    fn write(&mut self, _: &Record, _: &Catalog, _: &Staging) -> io::Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>, run: &Run, staging: &Staging) -> io::Result<()> {
        if run.report.call_tree.is_empty() {
            return Ok(());
        }
        let mut file = staging.create(Part::TripCountJson)?;
        write_json(&mut file, run)?;
        file.flush()?;
        let mut file = staging.create(Part::TripCountText)?;
        write_table(&mut file, &run.report.call_tree)?;
        file.flush()
    }
}

fn prefix(node: &CallNode) -> String {
    let branch =
        node.depth.checked_sub(1).map(|above| "  ".repeat(above as usize) + "|_").unwrap_or_default();
    format!("|{}>>> {branch}{}", node.thread, node.label)
}

fn write_json(out: &mut impl Write, run: &Run) -> io::Result<()> {
    let tree = &run.report.call_tree;
    let (rank, size, simulated) = (run.catalog.process.rank.unwrap_or(0), tree.len(), run.report.simulated);
    write!(out, r#"{{"timemory":{{"{METRIC}":{{"type":"{METRIC}","description":"Number of invocations","#)?;
    write!(
        out,
        r#""simulated":{simulated},"num_ranks":1,"ranks":[{{"rank":{rank},"graph_size":{size},"graph":["#
    )?;
    for (index, node) in tree.iter().enumerate() {
        let count = node.count;
        let entry =
            json!({"laps": count, "value": count, "accum": count, "repr_data": count, "repr_display": count});
        let element = json!({"prefix": prefix(node), "depth": node.depth, "entry": entry});
        write!(out, "{}\n{element}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]}}]}}}}}}")
}

fn write_table(out: &mut impl Write, tree: &[CallNode]) -> io::Result<()> {
    let cells = |node: &CallNode| {
        let label = prefix(node).replace(char::is_control, "\u{fffd}");
        [label, node.count.to_string(), node.depth.to_string(), METRIC.to_owned(), node.count.to_string()]
    };
    let header = ["LABEL", "COUNT", "DEPTH", "METRIC", "SUM"].map(str::to_owned);
    let widths = tree.iter().map(cells).chain([header.clone()]).fold([0; 5], |widths, row| {
        std::array::from_fn(|column| row[column].chars().count().max(widths[column]))
    });
    let line = |row: [String; 5]| {
        let padded: [String; 5] = std::array::from_fn(|column| {
            let padding = " ".repeat(widths[column] - row[column].chars().count());
            if column == 0 { row[column].clone() + &padding } else { padding + &row[column] }
        });
        format!("| {} |", padded.join(" | "))
    };
    let bar = format!("|{}|", widths.map(|width| "-".repeat(width + 2)).join("|"));
    writeln!(out, "{bar}\n{}\n{bar}", line(header))?;
    tree.iter().try_for_each(|node| writeln!(out, "{}", line(cells(node))))?;
    writeln!(out, "{bar}")
}
