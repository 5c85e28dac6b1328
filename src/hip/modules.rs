//! The functions that load code and give kernels their handles.

use super::row::rows;
use super::{Naming, Process};
use crate::event::Op;

rows! { p;
    Tracked {
        309 hipModuleLoad(module, fname) => loaded(p, module);
        310 hipModuleLoadData(module, image) => loaded(p, module);
        311 hipModuleLoadDataEx(module, image, numOptions, options, optionValues) => loaded(p, module);
        486 hipModuleLoadFatBinary(module, fatbin) => loaded(p, module);
        496 hipLibraryLoadData(
            library, code, jitOptions, jitOptionsValues, numJitOptions, libraryOptions, libraryOptionValues,
            numLibraryOptions
        ) => loaded(p, library);
        497 hipLibraryLoadFromFile(
            library, fileName, jitOptions, jitOptionsValues, numJitOptions, libraryOptions, libraryOptionValues,
            numLibraryOptions
        ) => loaded(p, library);
        316 hipModuleUnload(module) => note(p, Naming::ModuleUnloaded { module });
        498 hipLibraryUnload(library) => note(p, Naming::ModuleUnloaded { module: library });
        303 hipModuleGetFunction(function, module, kname) =>
            note(p, Naming::Function { function: p.result(function), module, name: kname });
        499 hipLibraryGetKernel(pKernel, library, name) =>
            note(p, Naming::Function { function: p.result(pKernel), module: library, name });
        444 hipGetFuncBySymbol(functionPtr, symbolPtr) =>
            note(p, Naming::SameKernel { function: p.result(functionPtr), other: symbolPtr });
        516 hipKernelGetFunction(pFunc, kernel) =>
            note(p, Naming::SameKernel { function: p.result(pFunc), other: kernel });
    }
}

fn loaded(process: &dyn Process, result: u64) -> Op {
    note(process, Naming::ModuleLoaded { module: process.result(result) })
}

pub fn note(process: &dyn Process, naming: Naming) -> Op {
    if process.has_succeeded() {
        process.note(naming);
    }
    Op::Other
}
