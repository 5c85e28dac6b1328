//! Where files wait until they are whole.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

const BUFFER_BYTES: usize = 64 << 10;
const PARTIAL: &str = ".partial";

macro_rules! parts {
    ($($name:ident $suffix:expr,)*) => {
        /// One file of an export.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Part {
            $($name,)*
        }

        impl Part {
            const ALL: &[Self] = &[$(Self::$name,)*];

            fn suffix(self) -> &'static str {
                match self {
                    $(Self::$name => $suffix,)*
                }
            }
        }
    };
}

// They are published in this order. The notes come first, since rows without them could pass for a clean run.
parts! {
    Notes super::notes::FILE_SUFFIX,
    Agents "_agent_info.csv",
    Kernels "_kernel_trace.csv",
    Counters "_counter_collection.csv",
    Copies "_memory_copy_trace.csv",
    Hip "_hip_api_trace.csv",
    Hsa "_hsa_api_trace.csv",
    Markers "_marker_api_trace.csv",
    Json "_results.json",
    Rocpd "_results.db",
    Perfetto "_results.pftrace",
    TripCountJson "_trip_count.json",
    TripCountText "_trip_count.txt",
}

/// The process that exported a file of this name, if it is an export's.
pub fn pid_of_export(name: &str) -> Option<u32> {
    Part::ALL.iter().find_map(|part| pid_of_stem(name.strip_suffix(part.suffix())?))
}

/// The process whose unfinished files are in a folder of this name, if it is such a folder.
pub fn pid_of_partial(name: &str) -> Option<u32> {
    pid_of_stem(name.strip_prefix('.')?.strip_suffix(PARTIAL)?)
}

fn pid_of_stem(stem: &str) -> Option<u32> {
    let (pid, serial) = stem.split_once('-').unwrap_or((stem, "1"));
    serial.parse::<u32>().ok().and(pid.parse().ok())
}

/// A private, hidden folder inside the output folder. Dropping it removes all that was not published.
pub struct Staging {
    output: PathBuf,
    folder: PathBuf,
    stem: String,
}

impl Staging {
    /// Takes the first of `<pid>`, `<pid>-2`... that no file has. Creating the folder is the claim, so two
    /// hosts that share an output folder and a pid cannot take the same name.
    pub fn claim(output: &Path, pid: u32) -> io::Result<Self> {
        fs::create_dir_all(output)?;
        let mut serial = 0;
        loop {
            serial += 1;
            let stem = if serial == 1 { pid.to_string() } else { format!("{pid}-{serial}") };
            let folder = output.join(format!(".{stem}{PARTIAL}"));
            match DirBuilder::new().mode(0o700).create(&folder) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                created => created?,
            }
            let staging = Self { output: output.to_owned(), folder, stem };
            if !Part::ALL.iter().any(|&part| staging.destination(part).symlink_metadata().is_ok()) {
                return Ok(staging);
            }
        }
    }

    /// Its name matches no pattern that people look for results with.
    pub fn path(&self, part: Part) -> PathBuf {
        self.folder.join(format!("{part:?}.part"))
    }

    pub fn create(&self, part: Part) -> io::Result<BufWriter<File>> {
        Ok(BufWriter::with_capacity(BUFFER_BYTES, File::create(self.path(part))?))
    }

    /// A file with no name, to be read back.
    pub fn scratch(&self) -> io::Result<BufWriter<File>> {
        Ok(BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile_in(&self.folder)?))
    }

    /// Moves each part that was created to its place.
    pub fn publish(self) -> io::Result<()> {
        let mut created = Part::ALL.iter().filter(|&&part| self.path(part).exists());
        created.try_for_each(|&part| fs::rename(self.path(part), self.destination(part)))
    }

    fn destination(&self, part: Part) -> PathBuf {
        self.output.join(format!("{}{}", self.stem, part.suffix()))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // What cannot be removed is hidden and harmless.
        let _ = fs::remove_dir_all(&self.folder);
    }
}
