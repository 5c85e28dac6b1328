//! Which words of a kernel's arguments are addresses.

use std::ops::Range;

use smallvec::SmallVec;

use crate::event::{Access, Pointer, PointerKind};

/// Where Linux maps memory, less the low values that are more often sizes.
const ADDRESSES: Range<u64> = 1 << 33..1 << 47;
/// Larger structs have slots that a launch does not use, with whatever an earlier one left there.
const MAX_TRUSTED_BYTES: u32 = 256;
/// A launch with this many pointers takes no more weak hints.
const MAX_POINTERS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    /// Its place in the kernel's signature, from 0.
    pub position: u32,
    /// Its place in a buffer that holds all the arguments.
    pub offset: u32,
    pub size: u32,
    /// None unless it is declared as a pointer.
    pub pointer: Option<Access>,
}

impl Parameter {
    /// Whatever holds a pointer is aligned like one.
    pub fn can_hold_address(&self) -> bool {
        self.size >= 8 && self.size.is_multiple_of(8) && self.offset.is_multiple_of(8)
    }
}

/// What a code object's metadata says of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// Those that can hold an address.
    parameters: Box<[Parameter]>,
    /// Its dispatches take more scratch memory than its symbol says.
    pub has_dynamic_stack: bool,
}

impl Layout {
    pub fn new(parameters: impl IntoIterator<Item = Parameter>) -> Self {
        let parameters = parameters.into_iter().filter(Parameter::can_hold_address).collect();
        Self { parameters, has_dynamic_stack: false }
    }

    /// For a source that has only the parameters' sizes: each one of 8 bytes is taken for a pointer.
    pub fn from_sizes(sizes: impl IntoIterator<Item = u32>) -> Self {
        Self::new((0..).zip(sizes).map(|(position, size)| Parameter {
            position,
            offset: 0,
            size,
            pointer: (size == 8).then_some(Access::Unknown),
        }))
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// `word` gives the 8 bytes at an offset into one argument. It is asked for none outside the argument.
    /// A declared pointer is always in the result, a null one too.
    #[inline(always)]
    pub fn pointers(&self, word: impl Fn(&Parameter, u32) -> u64) -> SmallVec<[Pointer; 3]> {
        let mut pointers = SmallVec::new();
        for parameter in &self.parameters {
            let position = parameter.position as usize;
            if let Some(access) = parameter.pointer {
                pointers.push(Pointer::new(word(parameter, 0), position, PointerKind::Parameter, access));
                continue;
            }
            let words = (0..parameter.size / 8).map(|index| word(parameter, 8 * index));
            // One word alone can as well be a count or a seed.
            let (kind, room) = if parameter.size > 8 && words.clone().all(|word| ADDRESSES.contains(&word)) {
                (PointerKind::Member, usize::MAX)
            } else if parameter.size <= MAX_TRUSTED_BYTES {
                (PointerKind::Hint, usize::MAX)
            } else {
                (PointerKind::WeakHint, MAX_POINTERS.saturating_sub(pointers.len()))
            };
            for address in words.filter(|word| ADDRESSES.contains(word)).take(room) {
                pointers.push(Pointer::new(address, position, kind, Access::Unknown));
            }
        }
        pointers
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use PointerKind::{Hint, Member, WeakHint};

    const A: u64 = 0x7f00_0000_1000;

    fn kinds(layout: &Layout, arguments: &[&[u64]]) -> Vec<(usize, PointerKind)> {
        let pointers = layout.pointers(|of, offset| arguments[of.position as usize][offset as usize / 8]);
        pointers.iter().map(|pointer| (pointer.parameter(), pointer.kind())).collect()
    }

    #[test]
    fn words_are_classed_by_what_is_around_them() {
        let mut large = [0; 33];
        large[32] = A;
        let layout = Layout::from_sizes([8, 4, 16, 24, 264, 12]);
        assert_eq!(
            kinds(&layout, &[&[0], &[], &[A, A + 8], &[7, A, u64::MAX], &large, &[]]),
            [(0, PointerKind::Parameter), (2, Member), (2, Member), (3, Hint), (4, WeakHint)]
        );
    }

    #[test]
    fn a_lone_word_that_is_not_declared_a_pointer_is_a_hint() {
        let layout = Layout::new([Parameter { position: 0, offset: 0, size: 8, pointer: None }]);
        assert_eq!(kinds(&layout, &[&[A]]), [(0, Hint)]);
        assert_eq!(kinds(&layout, &[&[4096]]), []);
    }
}
