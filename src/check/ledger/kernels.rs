//! Kernel names, and totals by name.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::event::{self, KernelId, KernelSymbol, Nanos};

/// Stands for a kernel's name. One kernel has an id for each GPU and each load, and one index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelIndex(u32);

impl KernelIndex {
    /// All kernels whose symbol was never announced.
    pub const UNKNOWN: Self = Self(0);
}

pub struct Kernel {
    pub name: Arc<str>,
    pub is_helper: bool,
    pub launches: u64,
    pub time: Nanos,
}

/// Libraries load thousands of kernels and run a few, so a name is demangled at its first launch.
enum Symbol {
    Loaded(Arc<str>),
    Launched(KernelIndex),
}

pub struct Kernels {
    symbols: FxHashMap<KernelId, Symbol>,
    mangled: FxHashSet<Arc<str>>,
    by_name: FxHashMap<Arc<str>, KernelIndex>,
    launched: Vec<Kernel>,
}

impl Default for Kernels {
    fn default() -> Self {
        let unknown = Kernel { name: "<unknown kernel>".into(), is_helper: false, launches: 0, time: 0 };
        Self {
            symbols: FxHashMap::default(),
            mangled: FxHashSet::default(),
            by_name: FxHashMap::default(),
            launched: vec![unknown],
        }
    }
}

impl Kernels {
    pub fn add(&mut self, symbol: &KernelSymbol) {
        let name =
            self.mangled.get(symbol.name.as_str()).cloned().unwrap_or_else(|| symbol.name.as_str().into());
        self.mangled.insert(name.clone());
        self.symbols.insert(symbol.id, Symbol::Loaded(name));
    }

    pub fn resolve(&mut self, id: KernelId) -> KernelIndex {
        match self.symbols.get(&id) {
            Some(Symbol::Launched(index)) => *index,
            Some(Symbol::Loaded(name)) => self.first_launch(id, event::demangle(name).into()),
            None => KernelIndex::UNKNOWN,
        }
    }

    fn first_launch(&mut self, id: KernelId, name: Arc<str>) -> KernelIndex {
        let index = *self.by_name.entry(name.clone()).or_insert_with(|| {
            self.launched.push(Kernel { is_helper: event::is_helper(&name), name, launches: 0, time: 0 });
            KernelIndex(self.launched.len() as u32 - 1)
        });
        self.symbols.insert(id, Symbol::Launched(index));
        index
    }

    pub fn iter(&self) -> impl Iterator<Item = &Kernel> {
        self.launched.iter().filter(|kernel| kernel.launches > 0)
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
