//! One function of the table, and the macro that writes it.

use super::argument::Meaning;
use super::{MAX_WORDS, Process};
use crate::event::{HipFunction, Op, Role, StreamHandle};

/// It is given the call's words and its stream argument.
type Decoder = fn(&[u64], StreamHandle, &dyn Process) -> (StreamHandle, Op);

#[derive(Debug)]
pub struct Function {
    pub call: HipFunction,
    /// Its index among the function pointers of `HipDispatchTable`, which follow the table's `size`.
    pub slot: u16,
    /// The names in HIP's header, with white space between them. Empty if the guard reads no argument.
    parameters: &'static str,
    layout: Layout,
    /// What a null or legacy stream stands for.
    default_stream: StreamHandle,
    decoder: Decoder,
}

/// The places of a function's parameters among its words.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    words: u8,
    /// The first word of each parameter.
    pub places: [u8; MAX_WORDS],
    stream: u8,
    kernel: u8,
    host_function: u8,
    handles: [u8; 3],
}

/// `hipStreamLegacy`.
const LEGACY_STREAM: u64 = 1;
/// The place of a parameter that the function does not have.
const ABSENT: u8 = u8::MAX;

impl Layout {
    /// By the x86-64 ABI, a parameter goes on the stack if it is over two words, or if too few registers are left.
    pub const fn of(parameters: &[(usize, Meaning)]) -> Self {
        const REGISTERS: usize = 6;
        let mut layout = Self::unnamed(0);
        let (mut index, mut register, mut stack, mut handles) = (0, 0, REGISTERS, 0);
        while index < parameters.len() {
            let (words, meaning) = parameters[index];
            let next = if words <= 2 && register + words <= REGISTERS { &mut register } else { &mut stack };
            let place = *next as u8;
            *next += words;
            layout.places[index] = place;
            match meaning {
                Meaning::Stream => layout.stream = place,
                Meaning::Kernel => layout.kernel = place,
                Meaning::HostFunction => layout.host_function = place,
                Meaning::Plain | Meaning::Handle => {}
            }
            if matches!(meaning, Meaning::Stream | Meaning::Handle) {
                layout.handles[handles] = place;
                handles += 1;
            }
            index += 1;
        }
        assert!(stack <= MAX_WORDS);
        layout.words = if stack > REGISTERS { stack } else { register } as u8;
        layout
    }

    const fn unnamed(words: u8) -> Self {
        let (places, handles) = ([ABSENT; MAX_WORDS], [ABSENT; 3]);
        Self { words, places, stream: ABSENT, kernel: ABSENT, host_function: ABSENT, handles }
    }
}

impl Function {
    /// The slot of a function that is newer than any release. The SDK finds it by name.
    pub const UNKNOWN_SLOT: u16 = 0xffff;

    pub(super) const fn new(
        slot: u16,
        call: HipFunction,
        parameters: &'static str,
        layout: Layout,
        decoder: Decoder,
    ) -> Self {
        Self { call, slot, parameters, layout, default_stream: StreamHandle::NULL, decoder }
    }

    /// A function of which the guard reads no argument.
    pub(super) const fn other(slot: u16, name: &'static str, words: u8) -> Self {
        let call = HipFunction { name, role: Role::Other };
        Self::new(slot, call, "", Layout::unnamed(words), |_, stream, _| (stream, Op::Other))
    }

    /// The `_spt` form, which `-fgpu-default-stream=per-thread` selects.
    pub(super) const fn per_thread(self, slot: u16, name: &'static str) -> Self {
        let call = HipFunction { name, role: self.call.role };
        Self { call, slot, default_stream: StreamHandle::PER_THREAD, ..self }
    }

    /// How many 8-byte words the x86-64 ABI passes: the six integer registers in order, then the stack. Free
    /// registers count if a struct goes on the stack.
    pub fn words(&self) -> usize {
        self.layout.words.into()
    }

    /// Each parameter's name and first word, in the order of HIP's header.
    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let names = self.parameters.split_whitespace().map(|name| name.trim_start_matches("r#"));
        names.zip(self.layout.places.map(usize::from))
    }

    /// The first word of a parameter.
    pub fn word(&self, parameter: &str) -> Option<usize> {
        self.parameters().find(|&(name, _)| name == parameter).map(|(_, place)| place)
    }

    /// The stream and the meaning of a call that has returned.
    #[inline]
    pub fn decode(&self, words: &[u64], process: &dyn Process) -> (StreamHandle, Op) {
        let stream = match word_at(words, self.layout.stream) {
            None | Some(0 | LEGACY_STREAM) => self.default_stream,
            Some(stream) => StreamHandle(stream),
        };
        (self.decoder)(words, stream, process)
    }

    /// The host function or `hipFunction_t` that the call launches. A launch on several GPUs gives none.
    #[inline]
    pub fn kernel(&self, words: &[u64]) -> Option<u64> {
        word_at(words, self.layout.kernel)
    }

    /// The streams, events, graphs and instantiated graphs among the arguments, except null and the default streams.
    #[inline]
    pub fn handles(&self, words: &[u64]) -> impl Iterator<Item = u64> {
        let handles = self.layout.handles.into_iter().map_while(|place| word_at(words, place));
        handles.filter(|&handle| handle > StreamHandle::PER_THREAD.0)
    }

    /// The word that holds a host function or stream callback. The next one holds its `userData`.
    #[inline]
    pub fn host_function_word(&self) -> Option<usize> {
        (self.layout.host_function != ABSENT).then_some(self.layout.host_function.into())
    }
}

#[inline(always)]
pub fn word_at(words: &[u64], place: u8) -> Option<u64> {
    words.get(usize::from(place)).copied()
}

#[inline]
pub fn stream_handle(stream: u64) -> StreamHandle {
    if stream == LEGACY_STREAM { StreamHandle::NULL } else { StreamHandle(stream) }
}

/// What a row can evaluate to.
pub trait Decoded {
    /// `stream` is the call's stream argument.
    fn on(self, stream: StreamHandle) -> (StreamHandle, Op);
}

impl Decoded for Op {
    #[inline(always)]
    fn on(self, stream: StreamHandle) -> (StreamHandle, Op) {
        (stream, self)
    }
}

/// For a call whose stream is not among its arguments.
impl Decoded for (StreamHandle, Op) {
    fn on(self, _: StreamHandle) -> (StreamHandle, Op) {
        self
    }
}

/// `None` is for a struct that cannot be read.
impl<T: Decoded> Decoded for Option<T> {
    fn on(self, stream: StreamHandle) -> (StreamHandle, Op) {
        self.map_or((stream, Op::Other), |decoded| decoded.on(stream))
    }
}

/// Defines `ROWS`. Rows are grouped by [`Role`], and each reads `slot name(parameters) => meaning;`.
///
/// A second slot, after `|`, is that of the `_spt` form. Parameters have the names and order of HIP's header, and
/// optionally a type from [`super::argument`]. The meaning is an expression of them and of the [`Process`].
macro_rules! rows {
    ($process:ident; $($role:ident {$(
        $slot:literal $(| $per_thread:literal)? $name:ident($($parameter:ident $(: $type:ty)?),*) => $meaning:expr;
    )*})*) => {
        #[allow(non_snake_case, unused, reason = "a row names all its parameters, as HIP does")]
        pub static ROWS: &[&[$crate::hip::Function]] = &[$($({
            use $crate::hip::argument::*;
            use $crate::hip::row::{Decoded, Function, Layout, word_at};

            const LAYOUT: Layout =
                Layout::of(&[$((<rows!(@type $($type)?)>::WORDS, <rows!(@type $($type)?)>::MEANING)),*]);
            const FUNCTION: Function = Function::new(
                $slot,
                $crate::event::HipFunction { name: stringify!($name), role: $crate::event::Role::$role },
                stringify!($($parameter)*),
                LAYOUT,
                |words, stream, $process| {
                    let mut index = 0;
                    $(
                        let $parameter = <rows!(@type $($type)?)>::read(|word| {
                            word_at(words, LAYOUT.places[index] + word as u8).unwrap_or(0)
                        });
                        index += 1;
                    )*
                    Decoded::on($meaning, stream)
                },
            );
            &[FUNCTION $(, FUNCTION.per_thread($per_thread, concat!(stringify!($name), "_spt")))?]
        },)*)*];
    };
    (@type) => { Word };
    (@type $type:ty) => { $type };
}

pub(super) use rows;
