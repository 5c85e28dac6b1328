//! A code object, and the reading of arguments by the layouts in it.

#![no_main]

use rocprof_guard::hip::Layouts;

libfuzzer_sys::fuzz_target!(|image: &[u8]| {
    for layout in Layouts::read(&image).iter() {
        layout.pointers(|parameter, offset| {
            assert!(offset + 8 <= parameter.size, "a word outside its argument was read");
            u64::from(parameter.offset + offset) << 32
        });
    }
});
