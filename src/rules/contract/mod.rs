//! `contract-*`.

mod declarations;

pub use declarations::*;
