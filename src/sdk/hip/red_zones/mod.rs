//! `red_zones`: pads device allocations with a known pattern, and looks for writes to it.

mod blocks;
mod bounds;
mod fills;
mod pools;
mod queries;
mod runtime;
mod shape;

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::thread::{self, ThreadId};

use blocks::{Block, Blocks};
use fills::AsyncFills;
use parking_lot::{Mutex, RwLock};
use runtime::Runtime;
use shape::Shape;

use crate::event::{Damage, Event, HipFunction, RED_ZONE_BYTES as ZONE, Role, StreamHandle};
use crate::hip::{Function, MAX_WORDS};
use crate::live::{self, ffi};
use crate::sdk::wrap::{Invocation, Table};

static RED_ZONES: OnceLock<RedZones> = OnceLock::new();

/// An address that is not null, and in no allocation.
const NOWHERE: u64 = 8;

pub struct RedZones {
    hip: Runtime,
    async_fills: AsyncFills,
    blocks: Mutex<Blocks>,
    /// The streams on which a capture was begun, with the thread for a per-thread stream. A wait would break a
    /// capture, so the guard calls HIP only while there is none, and holds this lock meanwhile.
    captures: RwLock<Vec<(u64, Option<ThreadId>)>>,
    /// The process that first allocated. Its forked children cannot use its queues.
    owner: OnceLock<u32>,
}

/// The call in progress, for a finding.
type During<'a> = Option<(&'static HipFunction, &'a Invocation)>;

/// # Safety
/// `table` is HIP's dispatch table, which the guard has not wrapped yet.
pub unsafe fn start(table: &Table) -> Result<(), &'static str> {
    if RED_ZONES.get().is_none() && live::guard().is_some_and(|guard| guard.settings().red_zones) {
        // SAFETY: the caller promises the same of the table.
        let hip = unsafe { Runtime::of(table) }.ok_or("red_zones needs a function that this HIP lacks")?;
        // SAFETY: likewise, and nothing has wrapped the table since.
        let async_fills = unsafe { AsyncFills::of(table) };
        let (blocks, captures, owner) = Default::default();
        RED_ZONES.get_or_init(|| RedZones { hip, async_fills, blocks, captures, owner });
    }
    Ok(())
}

/// None unless they were asked for.
#[inline(always)]
pub fn get() -> Option<&'static RedZones> {
    RED_ZONES.get()
}

fn is_success(result: u64) -> bool {
    result as u32 == 0
}

impl RedZones {
    /// Makes the program's call, with the padding added to it or taken out of its answer.
    pub fn forward(&self, row: &'static Function, invocation: &Invocation) -> u64 {
        let (function, words) = (&row.call, invocation.words());
        if self.is_inherited() {
            return invocation.forward();
        }
        if ffi::shield(false, || self.reaches_into_zone(row, words)) {
            return self.hip.refuse();
        }
        let subject = queries::subject(function.name);
        let block = subject.and_then(|word| self.blocks.lock().around(words[word]));
        if let Some((word, block)) = subject.zip(block)
            && block.room_at(words[word]) == 0
        {
            // SAFETY: HIP only looks the pointer up, and finds nothing, as it would with no zone there.
            return unsafe { invocation.forward_with(word, NOWHERE) };
        }
        match function.name {
            // Memory for a signal must have the size of one.
            "hipExtMallocWithFlags" if words[2] as u32 == 2 => invocation.forward(),
            "hipMalloc" => self.allocate(invocation, Shape::Linear, None),
            "hipExtMallocWithFlags" => {
                const FINE_GRAINED_OR_UNCACHED: u64 = 1;
                let shape =
                    if words[2] & FINE_GRAINED_OR_UNCACHED == 0 { Shape::Linear } else { Shape::FineGrained };
                self.allocate(invocation, shape, None)
            }
            "hipMallocAsync" => {
                let result = self.allocate(invocation, Shape::Linear, Some(words[2]));
                self.follow_pool(function, words, result)
            }
            "hipMallocFromPoolAsync"
            | "hipMemPoolGetAttribute"
            | "hipMemPoolSetAttribute"
            | "hipMemPoolDestroy" => self.follow_pool(function, words, invocation.forward()),
            "hipMallocPitch" | "hipMemAllocPitch" => self.allocate(invocation, Shape::Rows, None),
            "hipMalloc3D" => self.allocate(invocation, Shape::Slices, None),
            "hipFree" | "hipHostFree" | "hipFreeHost" | "hipIpcCloseMemHandle" => {
                self.free(function, invocation, None)
            }
            "hipFreeAsync" => self.free(function, invocation, Some(words[1])),
            "hipIpcOpenMemHandle" => self.import(invocation),
            "hipDeviceReset" => {
                self.check_during(Some((function, invocation)), true);
                self.hip.device().into_iter().for_each(|device| self.blocks.lock().forget_device(device));
                invocation.forward()
            }
            "hipStreamDestroy" => self.follow_capture(function, invocation),
            _ if matches!(function.role, Role::BeginCapture | Role::EndCapture) => {
                self.follow_capture(function, invocation)
            }
            _ if function.role == Role::Fill => self.fill(row, invocation),
            name => {
                let result = invocation.forward();
                if let Some(block) = block.filter(|_| is_success(result)) {
                    // Only `SYNC_MEMOPS` can be set. HIP then treats all fills alike, whatever their offset.
                    if name == "hipPointerSetAttribute" {
                        self.blocks.lock().keep_blocking_fills(block.address);
                    }
                    // SAFETY: this is the call that has just succeeded.
                    unsafe { queries::correct(name, words, &block) };
                }
                result
            }
        }
    }

    fn reaches_into_zone(&self, function: &Function, words: &[u64; MAX_WORDS]) -> bool {
        // SAFETY: the program's own call is about to give HIP the same stream.
        let is_captured = |stream| self.has_capture() && unsafe { self.hip.is_capturing(stream) };
        bounds::needs(function, words, is_captured)
            .iter()
            .any(|need| need.is_met_only_by_padding(&self.blocks.lock()))
    }

    fn fill(&self, function: &Function, invocation: &Invocation) -> u64 {
        let words = invocation.words();
        let is_quick = |address| {
            self.blocks
                .lock()
                .around(address)
                .is_some_and(|block| block.address == address && !block.keeps_blocking_fills)
        };
        match self.async_fills.of_blocking(function) {
            // During a capture, HIP refuses the blocking form.
            // SAFETY: these are the program's own arguments to the blocking form.
            Some(fill) if is_quick(words[fill.address]) && !self.has_capture() => unsafe {
                fill.call(*words)
            },
            _ => invocation.forward(),
        }
    }

    fn has_capture(&self) -> bool {
        !self.captures.read_recursive().is_empty()
    }

    fn is_inherited(&self) -> bool {
        self.owner.get().is_some_and(|&owner| owner != std::process::id())
    }

    /// Runs `work` unless a capture is open.
    fn outside_captures<T>(&self, work: impl FnOnce() -> Option<T>) -> Option<T> {
        let captures = self.captures.read_recursive();
        captures.is_empty().then(|| ffi::shield(None, work)).flatten()
    }

    fn follow_capture(&self, function: &HipFunction, invocation: &Invocation) -> u64 {
        const WRONG_STREAM_OR_THREAD: [u32; 2] = [903, 908];
        let key = match invocation.words()[0] {
            ..=2 => (StreamHandle::PER_THREAD.0, Some(thread::current().id())),
            stream => (stream, None),
        };
        let was_open = self.captures.read_recursive().contains(&key);
        let begins = function.role == Role::BeginCapture;
        if begins && !was_open {
            self.captures.write().push(key);
        }
        let result = invocation.forward();
        let is_closed = match begins {
            true => !was_open && !is_success(result),
            false => was_open && !WRONG_STREAM_OR_THREAD.contains(&(result as u32)),
        };
        if is_closed {
            self.captures.write().retain(|&open| open != key);
        }
        result
    }

    /// `stream` is that of a stream-ordered allocation.
    fn allocate(&self, invocation: &Invocation, shape: Shape, stream: Option<u64>) -> u64 {
        let words = invocation.words();
        self.owner.get_or_init(std::process::id);
        let captures = self.captures.read_recursive();
        let Some((place, size)) = shape.padded(words).filter(|_| captures.is_empty()) else {
            return invocation.forward();
        };
        // SAFETY: only a size has changed.
        let result = unsafe { invocation.forward_with(place, size) };
        if !is_success(result) {
            return result;
        }
        // SAFETY: the call has succeeded, so HIP has written its results, and has accepted the stream.
        ffi::shield(None, || unsafe {
            let (bytes, pitch) = shape.bytes_and_pitch(words);
            let block = Block {
                address: (words[0] as *const u64).read_unaligned() + ZONE,
                bytes,
                device: self.hip.device()?,
                pitch,
                pool: stream.and_then(|stream| self.hip.pool_of(stream)),
                keeps_blocking_fills: matches!(shape, Shape::FineGrained),
                is_imported: false,
            };
            // Earlier work on the stream may still be using this memory.
            stream.map_or(Some(()), |stream| self.hip.wait_for_stream(stream))?;
            let mut blocks = self.blocks.lock();
            blocks.fill(&block, &self.hip)?;
            blocks.insert(block);
            queries::store(words[0], block.address);
            Some(())
        });
        result
    }

    /// `stream` is that of a stream-ordered free.
    fn free(&self, function: &'static HipFunction, invocation: &Invocation, stream: Option<u64>) -> u64 {
        let address = invocation.words()[0];
        let Some(block) = self.blocks.lock().take(address) else { return invocation.forward() };
        let damages = self.outside_captures(|| {
            match stream {
                _ if block.is_imported => return None,
                // SAFETY: the program's own call is about to give HIP the same stream.
                Some(stream) => unsafe { self.hip.wait_for_stream(stream) }?,
                None => self.hip.wait_for_device(block.device)?,
            }
            // SAFETY: this call has taken the block out, so no other frees it.
            Some(unsafe { self.blocks.lock().check(&block, &self.hip) })
        });
        report(damages.unwrap_or_default(), Some((function, invocation)));
        let address = if address == block.address { block.base() } else { address };
        // SAFETY: the pointer is the program's, or the start of HIP's allocation in place of the program's start.
        let result = unsafe { invocation.forward_with(0, address) };
        if !is_success(result) {
            self.blocks.lock().insert(block);
        }
        result
    }

    fn import(&self, invocation: &Invocation) -> u64 {
        let (result, place) = (invocation.forward(), invocation.words()[0]);
        if is_success(result) {
            // The guard's own stream is in no capture, and the pointer must be put right even during one.
            // SAFETY: the call has succeeded, so HIP has written the pointer there.
            ffi::shield((), || unsafe {
                if let Some(block) =
                    self.blocks.lock().import((place as *const u64).read_unaligned(), &self.hip)
                {
                    queries::store(place, block.address);
                }
            });
        }
        result
    }

    /// With `halt_on_error`, each kernel is waited for and checked, so that the finding names the one.
    pub fn after_call(&self, function: &'static HipFunction, invocation: &Invocation, result: u64) {
        let halts = || live::guard().is_some_and(|guard| guard.settings().halt_on_error);
        if function.role.is_launch() && is_success(result) && halts() {
            self.check_during(Some((function, invocation)), true);
        }
    }

    /// Without `may_wait`, it sees only what kernels have written so far.
    pub fn check_all(&self, may_wait: bool) {
        self.check_during(None, may_wait);
    }

    fn check_during(&self, during: During<'_>, may_wait: bool) {
        if self.is_inherited() {
            return;
        }
        let Some(damages) = self.outside_captures(|| {
            let devices: BTreeSet<_> = self.blocks.lock().own().iter().map(|block| block.device).collect();
            devices
                .into_iter()
                .filter(|_| may_wait)
                .try_for_each(|device| self.hip.wait_for_device(device))?;
            let mut blocks = self.blocks.lock();
            // SAFETY: a block is taken out, under this lock, before it is freed.
            Some(blocks.own().iter().flat_map(|block| unsafe { blocks.check(block, &self.hip) }).collect())
        }) else {
            return;
        };
        report(damages, during);
        if let Some(guard) = live::guard().filter(|_| may_wait) {
            guard.send(Event::RedZonesChecked);
        }
    }
}

fn report(damages: Vec<Damage>, during: During<'_>) {
    let Some(guard) = live::guard().filter(|_| !damages.is_empty()) else { return };
    ffi::shield((), || {
        guard.on_thread(|caller| {
            let (thread, function) = (caller.thread(), during.map(|(function, _)| function));
            let stack = during.map(|(_, invocation)| caller.stack(invocation.caller())).unwrap_or_default();
            for damage in damages {
                caller.send(Event::RedZoneWritten { damage, function, thread, stack });
            }
        });
    });
}
