//! Chooses the frames of a stack that a finding shows: those of the user's own code.

use crate::report::{Frame, templates};

/// Parts of the paths of sources and binaries that are installed, and not written by the user.
const LIBRARY_PATHS: [&str; 22] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/lib64/python3",
    "/libpython3",
    "/bin/python",
    "/libffi.",
    "/libstdc++.",
    "/libgomp.",
    "/libomp.",
    "/librocblas.",
    "/libhipblas",
    "/librocfft.",
    "/libMIOpen.",
    "/librccl.",
    "<frozen ",
    "/rocprof_guard/",
    "/include/c++/",
    "/include/hip/",
    "/include/rocprof_guard",
    "/.cargo/registry/",
    "/rustlib/src/",
];
const LIBRARY_ROOTS: [&str; 7] =
    ["/usr/include/", "/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/", "/opt/rocm", "/rustc/"];
/// These are compiled into the user's binary, which may have no debug information.
const LIBRARY_NAMESPACES: [&str; 9] =
    ["std::", "__gnu_cxx::", "thrust::", "rocprim::", "hipcub::", "Kokkos::", "RAJA::", "_Py", "__libc_"];
const RUNNER_PATHS: [&str; 3] = ["/_pytest/", "/pluggy/", "/unittest/case.py"];
const RUNNER_NAMESPACES: [&str; 4] = ["testing::", "Catch::", "doctest::", "boost::unit_test::"];

/// The stack ends at the test runner that called the user's code. If the user has no frame at all, as in an
/// application that pip installed, the libraries' frames are shown: Python's if there are any.
pub fn select(frames: &[Frame]) -> Vec<&Frame> {
    let end = frames.iter().position(is_runner).filter(|&end| end > 0).unwrap_or(frames.len());
    let frames = &frames[..end];
    let python = frames.iter().filter(|frame| is_python(frame)).collect();
    [own(frames), python, frames.iter().collect()]
        .into_iter()
        .find(|shown| !shown.is_empty())
        .unwrap_or_default()
}

fn own(frames: &[Frame]) -> Vec<&Frame> {
    let outermost_python = frames.iter().rfind(|frame| is_python(frame));
    let (mut own, mut is_own) = (Vec::new(), true);
    for frame in frames.iter().rev() {
        if !is_python(frame) {
            // Among Python's frames, a native one with no line is nearly always a library's, wherever it is installed.
            own.extend(
                (!is_library(frame) && (frame.source.is_some() || outermost_python.is_none()))
                    .then_some(frame),
            );
            continue;
        }
        // Generated code belongs to its caller. Under `python -c` the program itself has such a name.
        let is_program = outermost_python.is_some_and(|outermost| paths(outermost).eq(paths(frame)));
        if is_program || !paths(frame).any(is_generated) {
            is_own = !is_library(frame);
        }
        own.extend(is_own.then_some(frame));
    }
    own.reverse();
    own
}

/// Such as `<string>`. What the user types has a name such as `<stdin>` or `<ipython-input-3>`.
fn is_generated(file: &str) -> bool {
    file.starts_with('<') && !["<frozen ", "<stdin", "-input-"].iter().any(|part| file.contains(part))
}

fn is_python(frame: &Frame) -> bool {
    frame.library.is_none() && frame.source.is_some()
}

fn paths(frame: &Frame) -> impl Iterator<Item = &str> {
    let (source, library) = (frame.source.iter().map(|it| &it.0), frame.library.iter().map(|it| &it.0));
    source.chain(library).map(String::as_str)
}

fn is_library(frame: &Frame) -> bool {
    let is_installed = |path: &str| {
        LIBRARY_PATHS.iter().any(|part| path.contains(part))
            || LIBRARY_ROOTS.iter().any(|root| path.starts_with(root))
    };
    let is_startup = matches!(frame.function.as_deref(), Some("_start"));
    is_startup
        || paths(frame).next().is_none()
        || paths(frame).any(is_installed)
        || is_in(frame, &LIBRARY_NAMESPACES)
}

fn is_runner(frame: &Frame) -> bool {
    paths(frame).any(|path| RUNNER_PATHS.iter().any(|part| path.contains(part)))
        || is_in(frame, &RUNNER_NAMESPACES)
}

/// The name of a function template starts with its result type, which does not count.
fn is_in(frame: &Frame, namespaces: &[&str]) -> bool {
    let Some(function) = frame.function.as_deref().filter(|_| !is_python(frame)) else { return false };
    let name = templates::bare_name(function);
    namespaces.iter().any(|namespace| name.starts_with(namespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(stack: &[(&str, &str)]) -> Vec<String> {
        let frame = |&(function, path): &(&str, &str)| Frame {
            function: Some(function.to_owned()),
            source: path.contains('.').then(|| (path.to_owned(), 1)),
            library: (!path.ends_with(".py"))
                .then(|| (if path.contains('.') { "/app" } else { path }.to_owned(), 0)),
        };
        let frames: Vec<_> = stack.iter().map(frame).collect();
        select(&frames).into_iter().filter_map(|frame| frame.function.clone()).collect()
    }

    #[test]
    fn libraries_and_runners_fold_away() {
        let native = [
            ("rocblas_sgemm", "/opt/rocm/lib/librocblas"),
            ("std::vector<int, std::allocator<int> > solve<int>(int)", "/app"),
            ("void std::__invoke_impl<void, void (*)()>(void (*&&)())", "/app"),
            ("operator()", "/usr/include/c++/12/bits/std_function.h"),
            ("A_B_Test::TestBody()", "/src/a_test.cpp"),
            ("void testing::internal::Handle<testing::Test, void>(char const*)", "/app"),
            ("main", "/app"),
        ];
        assert_eq!(shown(&native), [native[1].0, native[4].0]);
    }

    #[test]
    fn generated_code_belongs_to_its_caller() {
        let python = |function: &str, file: &str| Frame {
            function: Some(function.to_owned()),
            source: Some((file.to_owned(), 1)),
            library: None,
        };
        let library = python("run", "/site-packages/library.py");
        let stack = [
            python("made", "<string>"),
            library.clone(),
            python("own", "<string>"),
            python("main", "/app.py"),
        ];
        assert_eq!(select(&stack), [&stack[2], &stack[3]]);
        let typed = [python("callback", "<string>"), library, python("<module>", "<string>")];
        assert_eq!(select(&typed), [&typed[0], &typed[2]]);
    }

    #[test]
    fn a_program_with_no_frame_of_the_users_shows_the_libraries() {
        let installed = [
            ("ffi_call", "/usr/lib/libffi"),
            ("serve", "/venv/lib/python3.12/site-packages/server/main.py"),
            ("call", "/venv/lib/python3.12/site-packages/_pytest/python.py"),
            ("<module>", "/venv/bin/pytest.py"),
        ];
        assert_eq!(shown(&installed), ["serve"]);
        assert_eq!(shown(&installed[..1]), ["ffi_call"]);
    }
}
