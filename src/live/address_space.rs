//! What this process has mapped at an address.

use std::fs::File;
use std::io::{BufRead, BufReader};

use crate::state::{Backing, Mapped};

/// It reads `/proc`, so it is asked only about an address that is under suspicion.
pub fn probe(address: u64) -> Option<Mapped> {
    let mut gap_start = 0;
    for line in lines("/proc/self/maps")? {
        let Some((start, end)) = bounds(&line) else { continue };
        if address < start {
            return Some(Mapped { addresses: gap_start..start, backing: Backing::Unmapped });
        }
        if address < end {
            return Some(Mapped { addresses: start..end, backing: backing(&line, address) });
        }
        gap_start = end;
    }
    Some(Mapped { addresses: gap_start..u64::MAX, backing: Backing::Unmapped })
}

fn lines(path: &str) -> Option<impl Iterator<Item = String> + use<>> {
    let lines = BufReader::new(File::open(path).ok()?).split(b'\n');
    Some(lines.map_while(Result::ok).map(|line| String::from_utf8_lossy(&line).into_owned()))
}

fn bounds(line: &str) -> Option<(u64, u64)> {
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    Some((u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?))
}

fn backing(line: &str, address: u64) -> Backing {
    let mut fields = line.split_whitespace();
    let (rights, name) = (fields.nth(1).unwrap_or_default(), fields.nth(3).unwrap_or_default());
    let is_shared_memory = name.starts_with("/dev/shm/") || line.ends_with("(deleted)");
    if rights.starts_with("---") {
        Backing::Reserved
    } else if name.starts_with("/dev/") && !is_shared_memory
        || name.contains("dmabuf")
        || name.is_empty() && is_kept_from_children(address)
    {
        Backing::Device
    } else {
        Backing::Host
    }
}

/// HSA marks the memory that it maps for a GPU with `MADV_DONTFORK`.
fn is_kept_from_children(address: u64) -> bool {
    let mut lines = lines("/proc/self/smaps").into_iter().flatten();
    lines.find(|line| bounds(line).is_some_and(|(_, end)| address < end));
    lines.find(|line| line.starts_with("VmFlags:")).is_some_and(|flags| flags.contains(" dc"))
}
