//! The kernel behind a launch's handle, which is a host function's address or a `hipFunction_t`.
//!
//! A library registers thousands of kernels and launches a few, so nothing is copied or sent before a first launch.

use std::ffi::c_char;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam::atomic::AtomicCell;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{code, entry_for};
use crate::event::{Event, KernelId};
use crate::hip::Layout;
use crate::live::{self, ffi};

const CACHE_SLOTS: usize = 1 << 12;
/// The SDK counts its kernel ids from 1, so these never meet them.
const FIRST_ID: u64 = 1 << 63;
/// A forked child can inherit the lock as taken.
pub const PATIENCE: Duration = Duration::from_secs(1);

/// A kernel that has been launched.
pub struct Kernel {
    handle: u64,
    pub id: KernelId,
    name: &'static str,
    /// None for a kernel that is linked into the program.
    module: Option<u64>,
    layout: OnceLock<Arc<Layout>>,
    /// [`code::loads`] when the layout was last looked for.
    searched_at: AtomicU64,
}

impl Kernel {
    /// HIP loads a kernel's code at its first use, so this is asked after a call that succeeded.
    #[inline(always)]
    pub fn layout(&self) -> Option<&Layout> {
        self.layout.get().or_else(|| self.search()).map(Arc::as_ref)
    }

    #[cold]
    fn search(&self) -> Option<&Arc<Layout>> {
        let loads = code::loads();
        if self.searched_at.load(SeqCst) == loads {
            return None;
        }
        let found = match self.module {
            Some(module) => code::layout_in_module(module, self.name),
            None => code::layout_in_program(self.name),
        };
        match &found {
            None => self.searched_at.store(loads, SeqCst),
            Some(layout) if layout.has_dynamic_stack => live::announce(Event::DynamicStack(self.id)),
            Some(_) => {}
        }
        found.map(|layout| self.layout.get_or_init(|| layout))
    }
}

#[derive(Clone)]
enum Name {
    /// The address of a C string that lasts as long as the registration.
    Constant(usize),
    Copied(String),
}

#[derive(Clone)]
struct Registration {
    name: Name,
    module: u64,
    launched: Option<&'static Kernel>,
}

struct Registry {
    by_handle: FxHashMap<u64, Registration>,
    /// The handles of each module or fat binary.
    modules: FxHashMap<u64, Vec<u64>>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    by_handle: FxHashMap::with_hasher(FxBuildHasher),
    modules: FxHashMap::with_hasher(FxBuildHasher),
});
/// By the hash of their handles, so that a launch takes no lock.
static CACHE: [AtomicCell<Option<&'static Kernel>>; CACHE_SLOTS] =
    [const { AtomicCell::new(None) }; CACHE_SLOTS];

fn registry() -> Option<MutexGuard<'static, Registry>> {
    REGISTRY.try_lock_for(PATIENCE)
}

/// None if no call that the guard saw gave out this handle. The first use tells the checker the kernel's name.
#[inline(always)]
pub fn find(handle: u64) -> Option<&'static Kernel> {
    entry_for(&CACHE, handle).load().filter(|kernel| kernel.handle == handle).or_else(|| look_up(handle))
}

#[cold]
fn look_up(handle: u64) -> Option<&'static Kernel> {
    static LAUNCHED: AtomicU64 = AtomicU64::new(0);
    let mut registry = registry()?;
    let Registration { name, module, launched } = registry.by_handle.get_mut(&handle)?;
    let kernel = *launched.get_or_insert_with(|| {
        let id = KernelId(FIRST_ID + LAUNCHED.fetch_add(1, SeqCst));
        let module = matches!(name, Name::Copied(_)).then_some(*module);
        let name = match name {
            // SAFETY: `register_constant` was promised a C string that lasts until the registration is removed.
            Name::Constant(address) => unsafe { ffi::string(*address as *const c_char) },
            Name::Copied(name) => name.clone(),
        };
        let name = &*name.leak();
        live::announce(Event::KernelNamed { id, name });
        let (layout, searched_at) = Default::default();
        Box::leak(Box::new(Kernel { handle, id, name, module, layout, searched_at }))
    });
    entry_for(&CACHE, handle).store(Some(kernel));
    Some(kernel)
}

impl Registry {
    fn insert(&mut self, handle: u64, module: u64, name: Name) {
        if self.by_handle.get(&handle).is_none_or(|known| known.module != module) {
            self.remove(handle);
            self.by_handle.insert(handle, Registration { name, module, launched: None });
            self.modules.entry(module).or_default().push(handle);
        }
    }

    fn remove(&mut self, handle: u64) {
        if self.by_handle.remove(&handle).is_some_and(|known| known.launched.is_some()) {
            entry_for(&CACHE, handle).store(None);
        }
    }
}

/// # Safety
/// `name` is null, or a C string that lasts until `module` is unloaded.
pub unsafe fn register_constant(handle: u64, module: u64, name: *const c_char) {
    if let Some(mut registry) = registry().filter(|_| !name.is_null()) {
        registry.insert(handle, module, Name::Constant(name as usize));
    }
}

pub fn register(handle: u64, module: u64, name: String) {
    if let Some(mut registry) = registry() {
        registry.insert(handle, module, Name::Copied(name));
    }
}

/// Gives the kernel of `other` one more handle.
pub fn register_alias(handle: u64, other: u64) {
    if let Some(mut registry) = registry()
        && let Some(Registration { name, module, .. }) = registry.by_handle.get(&other).cloned()
    {
        registry.insert(handle, module, name);
    }
}

pub fn unload(module: u64) {
    code::remove_module(module);
    let Some(mut registry) = registry() else { return };
    for handle in registry.modules.remove(&module).unwrap_or_default() {
        if registry.by_handle.get(&handle).is_some_and(|known| known.module == module) {
            registry.remove(handle);
        }
    }
}

/// For an attach: modules have been unloaded unseen, and their handles given out again.
pub fn forget_modules() {
    code::remove_modules();
    let Some(mut registry) = registry() else { return };
    let copied = registry.by_handle.iter().filter(|(_, known)| matches!(known.name, Name::Copied(_)));
    for handle in copied.map(|(&handle, _)| handle).collect::<Vec<_>>() {
        registry.remove(handle);
    }
}
