//! Kernel names, and totals by name.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::event::{self, AgentId, KernelId, KernelSymbol, Nanos};

/// Stands for a kernel's name. One kernel has an id for each GPU and each load, and one index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelIndex(u32);

impl KernelIndex {
    /// All kernels whose symbol was never announced.
    pub const UNKNOWN: Self = Self(0);
}

#[derive(Default)]
pub struct Kernel {
    pub name: Arc<str>,
    pub is_helper: bool,
    /// HIP calls have launched it by name, so each of its dispatches belongs to some call.
    pub is_named_by_calls: bool,
    pub launches: u64,
    pub dispatches: u64,
    /// Per work-item, as its symbol says.
    pub scratch_bytes: Option<u32>,
    /// Its dispatches take more scratch than that.
    has_dynamic_stack: bool,
    pub time: Nanos,
}

impl Kernel {
    fn new(name: Arc<str>) -> Self {
        Self { is_helper: event::is_helper(&name), name, ..Self::default() }
    }

    /// Whether only a dispatch can show how much scratch it takes.
    pub fn is_scratch_in_doubt(&self) -> bool {
        self.has_dynamic_stack || self.scratch_bytes.is_none()
    }
}

/// Libraries load thousands of kernels and run a few, so a name is demangled at its first launch.
enum Symbol {
    Loaded(Arc<str>),
    Launched(KernelIndex),
}

/// What the symbols and the calls that share a mangled name say of it.
#[derive(Default)]
struct Mangled {
    /// Of its latest symbol.
    scratch_bytes: Option<u32>,
    /// Set once a call names it.
    index: Option<KernelIndex>,
}

pub struct Kernels {
    symbols: FxHashMap<KernelId, Symbol>,
    /// By mangled name without `.kd`.
    mangled: FxHashMap<Arc<str>, Mangled>,
    by_name: FxHashMap<Arc<str>, KernelIndex>,
    launched: Vec<Kernel>,
    /// The GPU that last loaded code.
    pub loaded_on: Option<AgentId>,
}

impl Default for Kernels {
    fn default() -> Self {
        Self {
            symbols: FxHashMap::default(),
            mangled: FxHashMap::default(),
            by_name: FxHashMap::default(),
            launched: vec![Kernel::new("<unknown kernel>".into())],
            loaded_on: None,
        }
    }
}

impl Kernels {
    pub fn add(&mut self, symbol: &KernelSymbol) {
        let name = symbol.name.strip_suffix(".kd").unwrap_or(&symbol.name);
        let name = self.mangled.get_key_value(name).map_or_else(|| name.into(), |(known, _)| known.clone());
        let Mangled { scratch_bytes, index } = self.mangled.entry(name.clone()).or_default();
        *scratch_bytes = Some(symbol.scratch_bytes);
        if let Some(index) = *index {
            self.launched[index.0 as usize].scratch_bytes = *scratch_bytes;
        }
        self.symbols.insert(symbol.id, Symbol::Loaded(name));
    }

    /// Adds a kernel that calls are about to launch.
    pub fn name(&mut self, id: KernelId, mangled: &str) {
        let index = self.first_launch(id, mangled);
        let known = self.mangled.entry(mangled.into()).or_default();
        known.index = Some(index);
        let kernel = &mut self.launched[index.0 as usize];
        (kernel.is_named_by_calls, kernel.scratch_bytes) = (true, known.scratch_bytes);
    }

    pub fn note_dynamic_stack(&mut self, id: KernelId) {
        let index = self.index_of(id);
        self.launched[index.0 as usize].has_dynamic_stack = true;
    }

    #[inline(always)]
    pub fn resolve(&mut self, id: KernelId) -> KernelIndex {
        match self.symbols.get(&id) {
            Some(Symbol::Launched(index)) => *index,
            Some(Symbol::Loaded(name)) => self.first_launch(id, &name.clone()),
            None => KernelIndex::UNKNOWN,
        }
    }

    /// For a kernel that calls name.
    pub fn index_of(&self, id: KernelId) -> KernelIndex {
        if let Some(&Symbol::Launched(index)) = self.symbols.get(&id) { index } else { KernelIndex::UNKNOWN }
    }

    pub fn known_name(&self, index: KernelIndex) -> Option<String> {
        (index != KernelIndex::UNKNOWN).then(|| self[index].name.to_string())
    }

    #[cold]
    fn first_launch(&mut self, id: KernelId, mangled: &str) -> KernelIndex {
        let name: Arc<str> = event::demangle(mangled).into();
        let index = *self.by_name.entry(name.clone()).or_insert_with(|| {
            self.launched.push(Kernel::new(name));
            KernelIndex(self.launched.len() as u32 - 1)
        });
        self.symbols.insert(id, Symbol::Launched(index));
        index
    }

    pub fn iter(&self) -> impl Iterator<Item = &Kernel> {
        self.launched.iter().filter(|kernel| kernel.launches + kernel.dispatches > 0)
    }
}

impl Index<KernelIndex> for Kernels {
    type Output = Kernel;

    fn index(&self, index: KernelIndex) -> &Kernel {
        &self.launched[index.0 as usize]
    }
}

impl IndexMut<KernelIndex> for Kernels {
    fn index_mut(&mut self, index: KernelIndex) -> &mut Kernel {
        &mut self.launched[index.0 as usize]
    }
}
