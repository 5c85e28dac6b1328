//! When and where each dispatch ran, kept on disk: findings name dispatches long after they have gone.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use rustc_hash::FxHashMap;

use crate::event::{AgentId, Dispatch, Nanos, QueueId};

#[derive(Clone, Copy)]
pub struct Moment {
    pub agent: AgentId,
    pub queue: QueueId,
    pub at: Nanos,
}

pub struct Moments(pub BufWriter<File>);

impl Moments {
    /// A later moment of a dispatch replaces an earlier one.
    pub fn add(&mut self, dispatch: &Dispatch, at: Nanos) -> io::Result<()> {
        self.0.write_all(
            [dispatch.id.0, dispatch.agent.0, dispatch.queue.0, at].map(u64::to_ne_bytes).as_flattened(),
        )
    }

    /// The moments of these dispatches.
    pub fn find(self, ids: impl Iterator<Item = u64>) -> io::Result<FxHashMap<u64, Option<Moment>>> {
        let mut found: FxHashMap<_, _> = ids.map(|id| (id, None)).collect();
        if found.is_empty() {
            return Ok(found);
        }
        let mut file = self.0.into_inner()?;
        let mut words = [[0; 8]; 4];
        let count = file.stream_position()? / size_of_val(&words) as u64;
        file.rewind()?;
        let mut file = BufReader::new(file);
        for _ in 0..count {
            file.read_exact(words.as_flattened_mut())?;
            let [id, agent, queue, at] = words.map(u64::from_ne_bytes);
            if let Some(moment) = found.get_mut(&id) {
                *moment = Some(Moment { agent: AgentId(agent), queue: QueueId(queue), at });
            }
        }
        Ok(found)
    }
}
