//! The loaded code objects, and which of them has a kernel's layout.
//!
//! HIP keeps the image of a program's own code until it unloads it, so that is read when a launch needs it. A module's
//! image can be the program's buffer, so it is read before the call that loads it returns.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::kernels::PATIENCE;
use super::nesting::{self, CallId};
use crate::hip::{Image, Layout, Layouts};
use crate::live::ffi;

/// A code object's file, in this process's memory. After an attach it may have been freed, so reads are checked.
pub struct InMemory {
    pub address: u64,
    pub size: u64,
}

impl Image for InMemory {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> bool {
        ffi::read_checked(self.address.wrapping_add(offset), bytes)
    }
}

struct Object {
    id: u64,
    image: InMemory,
    loaded_in: Option<CallId>,
    layouts: OnceCell<Layouts>,
}

impl Object {
    fn layouts(&self) -> &Layouts {
        self.layouts.get_or_init(|| Layouts::read(&self.image))
    }

    fn is_from_this_call(&self) -> bool {
        self.loaded_in.is_some() && self.loaded_in == nesting::call_id()
    }
}

struct Code {
    /// Those that no module owns.
    linked: Vec<Object>,
    modules: FxHashMap<u64, Vec<Object>>,
}

static CODE: Mutex<Code> =
    Mutex::new(Code { linked: Vec::new(), modules: FxHashMap::with_hasher(FxBuildHasher) });
static LOADS: AtomicU64 = AtomicU64::new(0);

fn code() -> Option<MutexGuard<'static, Code>> {
    CODE.try_lock_for(PATIENCE)
}

/// How many code objects have been loaded. A layout that was not found is not found until this changes.
pub fn loads() -> u64 {
    LOADS.load(SeqCst)
}

pub fn add_code(id: u64, image: InMemory) {
    if let Some(mut code) = code() {
        code.linked.push(Object { id, image, loaded_in: nesting::call_id(), layouts: OnceCell::new() });
        LOADS.fetch_add(1, SeqCst);
    }
}

pub fn remove_code(id: u64) {
    if let Some(mut code) = code() {
        code.linked.retain(|object| object.id != id);
    }
}

/// What this thread's call has loaded belongs to `module`.
pub fn give_to_module(module: u64) {
    let take = |mut code: MutexGuard<'_, Code>| {
        code.linked.extract_if(.., |object| object.is_from_this_call()).collect::<Vec<_>>()
    };
    for object in code().map(take).unwrap_or_default() {
        object.layouts();
        if let Some(mut code) = code() {
            code.modules.entry(module).or_default().push(object);
        }
    }
}

pub fn remove_module(module: u64) {
    if let Some(mut code) = code() {
        code.modules.remove(&module);
    }
}

pub fn remove_modules() {
    if let Some(mut code) = code() {
        code.modules.clear();
    }
}

pub fn layout_in_module(module: u64, name: &str) -> Option<Arc<Layout>> {
    code()?.modules.get(&module)?.iter().find_map(|object| object.layouts().get(name)).cloned()
}

/// Two libraries can each have a kernel of this name. The right one is that which this call has just loaded. If it
/// loaded none, they must agree.
pub fn layout_in_program(name: &str) -> Option<Arc<Layout>> {
    let code = code()?;
    let mut fresh = code.linked.iter().filter(|object| object.is_from_this_call());
    let layout = fresh.find_map(|object| object.layouts().get(name)).or_else(|| {
        let mut all = code.linked.iter().filter_map(|object| object.layouts().get(name));
        all.next().filter(|first| all.all(|other| other == *first))
    });
    layout.cloned()
}
