//! The guard's own HIP calls. They go past its wrappers, so no rule sees them, and they leave no error set.
//! `refuse` alone leaves one.

use super::pools::USED_NOW;
use crate::event::StreamHandle;
use crate::hip::{self, MAX_WORDS};
use crate::sdk::hip::nesting;
use crate::sdk::wrap::{self, Table};

pub struct Runtime {
    get_device: usize,
    set_device: usize,
    wait_for_device: usize,
    wait_for_stream: usize,
    create_stream: usize,
    copy: usize,
    peek_error: usize,
    clear_error: usize,
    address_range: Option<usize>,
    stream_device: Option<usize>,
    is_capturing: Option<usize>,
    current_pool: Option<usize>,
    pool_attribute: Option<usize>,
}

fn address_of<T>(place: &mut T) -> u64 {
    std::ptr::from_mut(place) as u64
}

impl Runtime {
    /// # Safety
    /// `table` is HIP's dispatch table, which the guard has not wrapped yet.
    pub unsafe fn of(table: &Table) -> Option<Self> {
        let find = |name| table.function(hip::function(name)?.slot);
        Some(Self {
            get_device: find("hipGetDevice")?,
            set_device: find("hipSetDevice")?,
            wait_for_device: find("hipDeviceSynchronize")?,
            wait_for_stream: find("hipStreamSynchronize")?,
            // The second takes the first two arguments of the first.
            create_stream: find("hipStreamCreateWithPriority").or(find("hipStreamCreateWithFlags"))?,
            copy: find("hipMemcpyAsync")?,
            peek_error: find("hipPeekAtLastError")?,
            clear_error: find("hipGetLastError")?,
            address_range: find("hipMemGetAddressRange"),
            stream_device: find("hipStreamGetDevice"),
            is_capturing: find("hipStreamIsCapturing"),
            current_pool: find("hipDeviceGetMemPool"),
            pool_attribute: find("hipMemPoolGetAttribute"),
        })
    }

    /// None if it failed.
    ///
    /// # Safety
    /// `arguments` are valid for `function`, which is one of this struct's.
    unsafe fn call(&self, function: usize, arguments: &[u64]) -> Option<()> {
        let mut words = [0; MAX_WORDS];
        words[..arguments.len()].copy_from_slice(arguments);
        // SAFETY: the two functions for the last error take no argument, and `function` is given its own.
        let succeeds = |function| unsafe { wrap::call(function, &words) } as u32 == 0;
        let was_clear = succeeds(self.peek_error);
        let has_succeeded = nesting::as_guard(|| succeeds(function));
        if was_clear && !has_succeeded {
            succeeds(self.clear_error);
        }
        has_succeeded.then_some(())
    }

    /// The thread's current device.
    pub fn device(&self) -> Option<u32> {
        let mut device = 0;
        // SAFETY: HIP writes one `int`.
        unsafe { self.call(self.get_device, &[address_of(&mut device)]) }.map(|()| device)
    }

    /// Gives `hipErrorInvalidValue`, and makes it the thread's last error.
    pub fn refuse(&self) -> u64 {
        // SAFETY: `hipGetDevice` takes one pointer, and refuses a null one.
        unsafe { wrap::call(self.get_device, &[0; MAX_WORDS]) }
    }

    /// # Safety
    /// `stream` has not been destroyed.
    pub unsafe fn is_capturing(&self, stream: u64) -> bool {
        const ACTIVE: u32 = 1;
        let mut status = 0_u32;
        if let Some(function) = self.is_capturing {
            // SAFETY: HIP writes one `int`.
            unsafe { self.call(function, &[stream, address_of(&mut status)]) };
        }
        status == ACTIVE
    }

    /// The pool from which `hipMallocAsync` serves a stream.
    ///
    /// # Safety
    /// `stream` has not been destroyed.
    pub unsafe fn pool_of(&self, stream: u64) -> Option<u64> {
        let (mut device, mut pool) = (self.device()?, 0_u64);
        // SAFETY: the first writes one `int`, and the second one handle.
        unsafe {
            // The default streams are the current device's. HIP 7.2 crashes if asked about `hipStreamLegacy`.
            if stream > StreamHandle::PER_THREAD.0 {
                self.call(self.stream_device?, &[stream, address_of(&mut device)])?;
            }
            self.call(self.current_pool?, &[address_of(&mut pool), device.into()]).map(|()| pool)
        }
    }

    /// # Safety
    /// `pool` has not been destroyed.
    pub unsafe fn used_bytes(&self, pool: u64) -> Option<u64> {
        let mut bytes = 0_u64;
        // SAFETY: this attribute is one word.
        unsafe { self.call(self.pool_attribute?, &[pool, USED_NOW.into(), address_of(&mut bytes)]) }
            .map(|()| bytes)
    }

    /// Runs `work` with another current device.
    fn on_device<T>(&self, device: u32, work: impl FnOnce() -> Option<T>) -> Option<T> {
        let own = self.device()?;
        if own == device {
            return work();
        }
        // SAFETY: it takes no pointer.
        let switch = |device: u32| unsafe { self.call(self.set_device, &[device.into()]) };
        switch(device)?;
        let result = work();
        switch(own).and(result)
    }

    pub fn wait_for_device(&self, device: u32) -> Option<()> {
        // SAFETY: it takes no argument.
        self.on_device(device, || unsafe { self.call(self.wait_for_device, &[]) })
    }

    /// # Safety
    /// `stream` has not been destroyed.
    pub unsafe fn wait_for_stream(&self, stream: u64) -> Option<()> {
        // SAFETY: the stream is the only argument.
        unsafe { self.call(self.wait_for_stream, &[stream]) }
    }

    /// A stream that waits for no other. At high priority it shares no hardware queue with ordinary streams.
    pub fn create_stream(&self, device: u32) -> Option<u64> {
        const NON_BLOCKING: u64 = 1;
        const HIGH_PRIORITY: u64 = -1_i64 as u64;
        let mut stream = 0;
        let arguments = [address_of(&mut stream), NON_BLOCKING, HIGH_PRIORITY];
        // SAFETY: HIP writes one handle.
        self.on_device(device, || unsafe { self.call(self.create_stream, &arguments) }).map(|()| stream)
    }

    /// Returns when the copy has ended.
    ///
    /// # Safety
    /// Both ends have `bytes` bytes, and `stream` has not been destroyed.
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: u64, stream: u64) -> Option<()> {
        const BY_POINTERS: u64 = 4;
        // SAFETY: these are `hipMemcpyAsync`'s arguments, and the wait ends HIP's use of them.
        unsafe {
            self.call(self.copy, &[to, from, bytes, BY_POINTERS, stream]).and(self.wait_for_stream(stream))
        }
    }

    /// The size of the allocation that holds an address.
    pub fn size_at(&self, address: u64) -> Option<u64> {
        let (mut base, mut bytes) = (0_u64, 0_u64);
        let arguments = [address_of(&mut base), address_of(&mut bytes), address];
        // SAFETY: HIP writes one word to each of the first two, and only looks the third up.
        unsafe { self.call(self.address_range?, &arguments) }.map(|()| bytes)
    }
}
