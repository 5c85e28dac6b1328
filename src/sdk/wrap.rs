//! Wraps the functions in a table that the SDK hands over, whatever their signatures.
//!
//! Each wrapped slot gets a stub of its own from a pool. The stub saves the argument registers and calls a handler
//! with them. A table that is handed over again, with another tool's wrappers in it, is wrapped again.

use std::arch::naked_asm;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crossbeam::atomic::AtomicCell;

use crate::hip::MAX_WORDS;
use crate::live;

/// Enough for four of HIP's tables, and the trampolines of host functions.
const STUBS: usize = 2816;
const STUB_BYTES: usize = 10;
const REGISTERS: usize = 6;

/// It must not panic, and must call [`Invocation::forward`] outside any `catch_unwind`: C++ exceptions pass through.
pub trait Handler: Sync {
    /// How many words the function is passed.
    fn words(&self) -> usize;
    fn handle(&'static self, invocation: &Invocation) -> u64;
}

struct Wrapped {
    handler: &'static dyn Handler,
    words: usize,
    original: usize,
}

static WRAPPED: [AtomicCell<Option<&Wrapped>>; STUBS] = [const { AtomicCell::new(None) }; STUBS];

/// A call that has reached a wrapper. It exists only on the calling thread, while the call is in progress.
pub struct Invocation {
    /// The arguments, as the ABI passes them: six registers, then the stack.
    words: [u64; MAX_WORDS],
    original: usize,
    caller: live::ReturnSlot,
}

impl Invocation {
    #[inline]
    pub fn words(&self) -> &[u64; MAX_WORDS] {
        &self.words
    }

    #[inline]
    pub fn caller(&self) -> live::ReturnSlot {
        self.caller
    }

    /// Makes the call that the program asked for.
    #[inline(always)]
    pub fn forward(&self) -> u64 {
        // SAFETY: these are the program's own arguments, unchanged.
        unsafe { call(self.original, &self.words) }
    }

    /// The same with one word replaced.
    ///
    /// # Safety
    /// `word` is as valid an argument as the one in that place.
    pub unsafe fn forward_with(&self, place: usize, word: u64) -> u64 {
        let words = std::array::from_fn(|index| if index == place { word } else { self.words[index] });
        // SAFETY: the other arguments are the program's own.
        unsafe { call(self.original, &words) }
    }
}

/// # Safety
/// `function` takes integers and pointers only, and `words` are valid arguments for it. It ignores any surplus.
#[inline(always)]
pub unsafe fn call(function: usize, words: &[u64; MAX_WORDS]) -> u64 {
    #[rustfmt::skip]
    type Any = unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> u64;
    let &[a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = words;
    // SAFETY: in the System V ABI the caller removes the arguments, so a function can be passed more than it takes.
    unsafe { std::mem::transmute::<usize, Any>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p) }
}

/// The pool. Stub `n` puts `n` in a scratch register and jumps to [`enter`]; the bytes are `mov eax` and `jmp`.
#[unsafe(naked)]
extern "C" fn stubs() {
    naked_asm!(
        ".set .Lguard_stub, 0",
        ".rept {count}",
        ".byte 0xb8",
        ".long .Lguard_stub",
        ".byte 0xe9",
        ".long 2f - . - 4",
        ".set .Lguard_stub, .Lguard_stub + 1",
        ".endr",
        "2: jmp {enter}",
        count = const STUBS,
        enter = sym enter,
    )
}

/// Calls [`dispatch`] with the stub's number, the saved registers, and the place of the return address.
#[unsafe(naked)]
extern "C" fn enter() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov edi, eax",
        "mov rsi, rsp",
        "lea rdx, [rsp + 56]",
        "call {dispatch}",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        dispatch = sym dispatch,
    )
}

unsafe extern "C-unwind" fn dispatch(
    stub: usize,
    registers: &[u64; REGISTERS],
    return_slot: *const u64,
) -> u64 {
    // A stub is put in a table only after its entry is set.
    let Some(wrapped) = WRAPPED.get(stub).and_then(AtomicCell::load) else { std::process::abort() };
    // SAFETY: it is the return address of the call in progress, and `Invocation` does not outlive that.
    let caller = unsafe { live::ReturnSlot::new(return_slot.cast()) };
    let mut invocation = Invocation { words: [0; MAX_WORDS], original: wrapped.original, caller };
    invocation.words[..REGISTERS].copy_from_slice(registers);
    for (index, word) in invocation.words.iter_mut().take(wrapped.words).skip(REGISTERS).enumerate() {
        // SAFETY: the caller put the function's other words above the return address.
        *word = unsafe { return_slot.add(1 + index).read() };
    }
    wrapped.handler.handle(&invocation)
}

/// The address of a function that gives each call to `handler`. None if the pool is used up.
///
/// # Safety
/// `original` takes the words that `handler` says, all of them integers or pointers.
pub unsafe fn stub(original: usize, handler: &'static dyn Handler) -> Option<usize> {
    static USED: AtomicUsize = AtomicUsize::new(0);
    let stub = USED.fetch_add(1, SeqCst);
    WRAPPED.get(stub)?.store(Some(Box::leak(Box::new(Wrapped {
        handler,
        words: handler.words(),
        original,
    }))));
    Some(stubs as *const () as usize + stub * STUB_BYTES)
}

/// A table of functions that starts with its size in bytes.
pub struct Table(*mut usize);

impl Table {
    /// # Safety
    /// `table` points to such a table, which the SDK has handed over to be changed.
    pub unsafe fn new(table: *mut usize) -> Self {
        Self(table)
    }

    /// None if the table is too short for the slot.
    fn place(&self, slot: u16) -> Option<&AtomicUsize> {
        let index = 1 + usize::from(slot);
        // SAFETY: the first word is the size, and the slot lies within it. Other threads may be calling through it.
        unsafe { (index < self.0.read() / 8).then(|| AtomicUsize::from_ptr(self.0.add(index))) }
    }

    pub fn function(&self, slot: u16) -> Option<usize> {
        self.place(slot).map(|place| place.load(SeqCst)).filter(|&function| function != 0)
    }

    /// Does nothing if the table is too short for the slot, or has no function there.
    ///
    /// # Safety
    /// The slot's function is the one that `handler` is for.
    pub unsafe fn wrap(&self, slot: u16, handler: &'static dyn Handler) -> Result<(), &'static str> {
        let Some(place) = self.place(slot) else { return Ok(()) };
        let pool = stubs as *const () as usize;
        let original = place.load(SeqCst);
        if original == 0 || (pool..pool + STUBS * STUB_BYTES).contains(&original) {
            return Ok(());
        }
        // SAFETY: `handler` is for the function in this slot.
        let stub = unsafe { stub(original, handler) }.ok_or("too many function tables were handed over")?;
        place.store(stub, SeqCst);
        Ok(())
    }
}
