//! The recordings of the real SDK in `tests/recordings`.

use std::fs::File;
use std::io::Read;

use flate2::read::GzDecoder;

use super::{Run, project};

impl Run {
    /// Replays a recording under the guard, and ends as its program did.
    pub fn recording(name: &str) -> Self {
        let mut lines = Vec::new();
        let file = File::open(project(&format!("tests/recordings/{name}.jsonl.gz"))).unwrap();
        GzDecoder::new(file).read_to_end(&mut lines).unwrap();
        let ending = match name {
            "exit-3" => "exit:3",
            "quick-exit" => "_exit:0",
            "memory-fault" => "_exit:70",
            "terminated" => "signal:15",
            "hang" => "hang",
            _ => "exit:0",
        };
        // The recorder kept no thread's name.
        let other_threads = if name == "training-step" { "pt_autograd_0" } else { "worker" };
        Self::scene("replay recording.jsonl").args([ending, other_threads]).file("recording.jsonl", lines)
    }
}
