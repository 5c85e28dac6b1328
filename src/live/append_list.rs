//! A list that only grows. It has no lock, so a forked child can read it whatever other threads were doing.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst, fence};

pub struct AppendList<T: 'static> {
    top: AtomicPtr<Node<T>>,
}

struct Node<T> {
    value: T,
    below: AtomicPtr<Node<T>>,
}

impl<T: Sync> AppendList<T> {
    pub const fn new() -> Self {
        Self { top: AtomicPtr::new(ptr::null_mut()) }
    }

    /// The value lives until the process ends.
    pub fn push(&self, value: T) -> &'static T {
        let node = &*Box::leak(Box::new(Node { value, below: AtomicPtr::default() }));
        let _ = self.top.fetch_update(SeqCst, SeqCst, |top| {
            node.below.store(top, SeqCst);
            Some(ptr::from_ref(node).cast_mut())
        });
        fence(SeqCst);
        &node.value
    }

    /// The values that it holds now, oldest first. A thread that pushes a value which is not among them then sees all
    /// that this thread wrote before the call.
    pub fn snapshot(&self) -> Vec<&'static T> {
        fence(SeqCst);
        let mut values: Vec<_> = self.iter().collect();
        values.reverse();
        values
    }

    /// The values that it holds now, newest first.
    pub fn iter(&self) -> impl Iterator<Item = &'static T> + use<T> {
        // SAFETY: a link is null or points to a leaked node, which was complete before it was linked.
        let follow = |link: &AtomicPtr<Node<T>>| unsafe { link.load(SeqCst).as_ref::<'static>() };
        std::iter::successors(follow(&self.top), move |node| follow(&node.below)).map(|node| &node.value)
    }
}
