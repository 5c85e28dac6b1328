//! Kernels and their names.

use cpp_demangle::Symbol;

use super::{AgentId, KernelId};

pub const HELPER_PREFIX: &str = "__amd_rocclr_";

#[derive(Clone, Debug, Default)]
pub struct KernelSymbol {
    pub id: KernelId,
    pub code_object: u64,
    /// As the source gave it, mangled or not. See [`demangle`].
    pub name: String,
    pub kernel_object: u64,
    pub kernarg_bytes: u32,
    pub kernarg_alignment: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub sgprs: u32,
    pub vgprs: u32,
    pub accum_vgprs: u32,
}

#[derive(Clone, Debug, Default)]
pub struct CodeObject {
    pub id: u64,
    pub agent: AgentId,
    pub uri: String,
    pub load_base: u64,
    pub load_size: u64,
}

/// The name that rocprofv3 shows: without the descriptor's `.kd`, and demangled if it can be.
pub fn demangle(name: &str) -> String {
    let name = name.strip_suffix(".kd").unwrap_or(name);
    // Without the prefix test, a C kernel called `f` would be read as the type `float`.
    let symbol = name.starts_with("_Z").then(|| Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}

/// Whether HIP itself launched this kernel, to copy or fill memory.
pub fn is_helper(name: &str) -> bool {
    name.starts_with(HELPER_PREFIX)
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_read_as_rocprofv3_prints_them() {
        assert_eq!(demangle("_Z3addiPfS_.kd"), "add(int, float*, float*)");
        assert_eq!(demangle("_ZN3ops5scaleIfLi2EEEvPT_.kd"), "void ops::scale<float, 2>(float*)");
        assert_eq!(demangle("f.kd"), "f");
        assert_eq!(demangle("_Znot mangled"), "_Znot mangled");
    }
}
