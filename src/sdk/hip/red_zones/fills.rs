//! HIP's blocking fills return at once from the first byte of device memory, and wait from any other. The program's
//! first byte is not HIP's, so a fill from there is made through its `Async` form.

use rustc_hash::FxHashMap;

use crate::event::Role;
use crate::hip::{self, Function, MAX_WORDS};
use crate::sdk::wrap::{self, Table};

/// By the name of the blocking form.
pub struct AsyncFills(FxHashMap<&'static str, AsyncFill>);

pub struct AsyncFill {
    function: usize,
    /// The word of the address to fill, which is the same in both forms.
    pub address: usize,
    stream: usize,
}

impl AsyncFills {
    /// # Safety
    /// `table` is HIP's dispatch table, which the guard has not wrapped yet.
    pub unsafe fn of(table: &Table) -> Self {
        let entry = |form: &'static Function| {
            let blocking = hip::function(&form.call.name.replace("Async", ""))?;
            let (address, stream) = (form.parameters().next()?.1, form.word("stream")?);
            Some((blocking.call.name, AsyncFill { function: table.function(form.slot)?, address, stream }))
        };
        Self(hip::functions().filter(|function| function.call.role == Role::Fill).filter_map(entry).collect())
    }

    pub fn of_blocking(&self, function: &Function) -> Option<&AsyncFill> {
        self.0.get(function.call.name)
    }
}

impl AsyncFill {
    /// # Safety
    /// `words` are valid for the blocking form.
    pub unsafe fn call(&self, mut words: [u64; MAX_WORDS]) -> u64 {
        words[self.stream] = 0;
        // SAFETY: it takes the same words and then a stream, and null stands for the blocking form's stream.
        unsafe { wrap::call(self.function, &words) }
    }
}
