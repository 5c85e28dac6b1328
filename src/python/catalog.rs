//! The functions and regions that the package has defined. It bounds their number.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::event::{Function, FunctionId};

/// Locked only with the GIL, which a thread that forks holds too, so no child finds it locked.
static FUNCTIONS: Mutex<Vec<&'static Function>> = Mutex::new(Vec::new());

fn functions() -> MutexGuard<'static, Vec<&'static Function>> {
    FUNCTIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn define(function: Function) -> FunctionId {
    if function.is_user_region {
        crate::live::note_range(&function.name);
    }
    let mut functions = functions();
    functions.push(Box::leak(Box::new(function)));
    FunctionId(functions.len() as u32 - 1)
}

pub fn get(id: FunctionId) -> Option<&'static Function> {
    functions().get(id.0 as usize).copied()
}
