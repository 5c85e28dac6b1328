//! Text on its way to and from C.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};

use crate::embed::problem::{Problem, Result};

/// A zero byte would end the text early, so it is spelt out.
pub fn to_c(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// A name, which need not be UTF-8.
///
/// # Safety
/// `text` is null, or a C string that lasts for `'a`.
#[inline]
pub unsafe fn name<'a>(text: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: it is not null, so it is a C string that lasts for `'a`.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
}

/// Rules or a contract, where a guess at a bad byte could change the meaning.
///
/// # Safety
/// As for [`name`].
pub unsafe fn source<'a>(text: *const c_char, parameter: &str) -> Result<&'a str> {
    if text.is_null() {
        return Err(is_null(parameter));
    }
    // SAFETY: it is not null, so it is a C string that lasts for `'a`.
    let text = unsafe { CStr::from_ptr(text) }.to_str();
    text.map_err(|error| Problem::Invalid(format!("`{parameter}` is not UTF-8: {error}")))
}

pub fn is_null(parameter: &str) -> Problem {
    Problem::Invalid(format!("`{parameter}` is null"))
}
