//! How a function's calls are recorded. The package decides, and the decision is cached in the code object.

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use super::interpreter::{Borrowed, Gil, Raised};
use crate::event::FunctionId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// The package's own code, which is not followed at all.
    Own,
    /// Left out of the tree; what it calls is kept.
    Skip,
    /// Left out with all that it calls.
    Prune,
    /// Its label depends on the arguments of the call.
    AskEachCall,
    Show(FunctionId),
}

/// As `_decisions.py` packs it: a [`Treatment`] from 1, above a bit that marks a coroutine. It is never 0.
#[derive(Clone, Copy)]
pub struct Decision(usize);

impl Decision {
    const SKIP: Self = Self(2 << 1);

    #[inline]
    pub fn treatment(self) -> Treatment {
        match self.0 >> 1 {
            1 => Treatment::Own,
            0 | 2 => Treatment::Skip,
            3 => Treatment::Prune,
            4 => Treatment::AskEachCall,
            shown => Treatment::Show(FunctionId((shown - 5) as u32)),
        }
    }

    pub fn is_coroutine(self) -> bool {
        self.0 & 1 != 0
    }
}

/// The package's object that answers the hook's questions.
pub struct Decider {
    object: AtomicPtr<std::ffi::c_void>,
    /// Where each code object has room for its decision.
    slot: isize,
}

static DECIDER: OnceLock<Decider> = OnceLock::new();
static OPEN_QUESTIONS: AtomicUsize = AtomicUsize::new(0);
static IS_SHUT_DOWN: AtomicBool = AtomicBool::new(false);

impl Decider {
    /// False if the interpreter has no slot left, or there is a decider already.
    pub fn install(object: Borrowed) -> bool {
        let api = object.gil.api;
        // SAFETY: the GIL is held. The reference is kept for good, and a decision needs no freeing.
        let slot = unsafe {
            (api.retain)(object.raw());
            (api.new_code_slot)(ptr::null())
        };
        slot >= 0 && DECIDER.set(Self { object: object.raw().into(), slot }).is_ok()
    }

    #[inline]
    pub fn get() -> Option<&'static Self> {
        DECIDER.get()
    }

    /// Asks no more questions, and gives the number that are still being answered.
    ///
    /// A Python that is shutting down ends a daemon thread by unwinding it, which aborts in a Rust frame.
    pub fn shut_down() -> usize {
        IS_SHUT_DOWN.store(true, SeqCst);
        OPEN_QUESTIONS.load(SeqCst)
    }

    /// The threads that were asking are gone in a forked child.
    pub fn forget_questions() {
        OPEN_QUESTIONS.store(0, SeqCst);
    }

    /// The decision that was made before, if any.
    #[inline]
    pub fn cached(&self, code: Borrowed) -> Option<Decision> {
        let mut remembered = 0;
        // SAFETY: the GIL is held, and the slot is ours.
        unsafe { (code.gil.api.read_code_slot)(code.raw(), self.slot, &mut remembered) };
        (remembered != 0).then_some(Decision(remembered))
    }

    pub fn on_code(&self, code: Borrowed) -> Result<Decision, Raised> {
        self.cached(code).map_or_else(|| self.on_new_code(code), Ok)
    }

    #[cold]
    fn on_new_code(&self, code: Borrowed) -> Result<Decision, Raised> {
        let decision = self.decide(c"on_code", code)?;
        // SAFETY: the GIL is held, and the slot is ours.
        if unsafe { (code.gil.api.write_code_slot)(code.raw(), self.slot, decision.0) } != 0 {
            code.gil.clear_error();
        }
        Ok(decision)
    }

    #[cold]
    pub fn on_current_call(&self, gil: Gil) -> Result<Decision, Raised> {
        gil.current_frame().map_or(Ok(Decision::SKIP), |frame| self.decide(c"on_call", frame))
    }

    #[cold]
    pub fn on_builtin(&self, function: Borrowed) -> Result<Decision, Raised> {
        self.decide(c"on_builtin", function)
    }

    /// Whether a coroutine that is leaving with a value will be resumed. A profile function is not told.
    #[cold]
    pub fn is_suspending(&self, frame: Borrowed) -> Result<bool, Raised> {
        Ok(self.ask(c"is_suspending", frame)? == Some(1))
    }

    fn decide(&self, question: &std::ffi::CStr, subject: Borrowed) -> Result<Decision, Raised> {
        Ok(self.ask(question, subject)?.map_or(Decision::SKIP, Decision))
    }

    fn ask(&self, question: &std::ffi::CStr, subject: Borrowed) -> Result<Option<usize>, Raised> {
        // SAFETY: the decider's object is never released.
        let decider = unsafe { subject.gil.borrow(self.object.load(Relaxed)) };
        let Some(decider) = decider.filter(|_| !IS_SHUT_DOWN.load(SeqCst)) else { return Ok(None) };
        OPEN_QUESTIONS.fetch_add(1, SeqCst);
        let answer = decider
            .attribute(question)
            .and_then(|method| Ok(method.borrow().call(subject)?.borrow().integer()));
        OPEN_QUESTIONS.fetch_sub(1, SeqCst);
        Ok(Some(answer? as usize))
    }
}
