//! Makes code objects that hold only a metadata note, with the keys that clang writes.

use rmp::encode::{write_array_len, write_map_len, write_str, write_uint};

const HIDDEN_ARGUMENTS: u32 = 13;

fn number(out: &mut Vec<u8>, key: &str, value: u32) {
    write_str(out, key).unwrap();
    write_uint(out, value.into()).unwrap();
}

fn text(out: &mut Vec<u8>, key: &str, value: &str) {
    write_str(out, key).unwrap();
    write_str(out, value).unwrap();
}

fn kernel(out: &mut Vec<u8>, name: &str, parameters: &[(&str, u32)]) {
    let counts =
        [".agpr_count", ".group_segment_fixed_size", ".kernarg_segment_size", ".sgpr_count", ".vgpr_count"];
    write_map_len(out, 4 + counts.len() as u32).unwrap();
    write_str(out, ".args").unwrap();
    write_array_len(out, parameters.len() as u32 + HIDDEN_ARGUMENTS).unwrap();
    let hidden = (0..HIDDEN_ARGUMENTS).map(|_| ("hidden_block_count_x", 4));
    let mut offset = 0_u32;
    for (kind, size) in parameters.iter().copied().chain(hidden) {
        offset = offset.next_multiple_of(size.min(8));
        write_map_len(out, 3).unwrap();
        number(out, ".offset", offset);
        number(out, ".size", size);
        text(out, ".value_kind", kind);
        offset += size;
    }
    counts.iter().for_each(|key| number(out, key, 300));
    write_str(out, ".language_version").unwrap();
    out.extend([0x92, 2, 0]);
    text(out, ".name", name);
    text(out, ".symbol", &format!("{name}.kd"));
}

/// Each kernel has a name, and each parameter a kind and a size.
pub fn code_object<'a>(kernels: impl ExactSizeIterator<Item = (String, &'a [(&'a str, u32)])>) -> Vec<u8> {
    let mut note = Vec::new();
    write_map_len(&mut note, 1).unwrap();
    write_str(&mut note, "amdhsa.kernels").unwrap();
    write_array_len(&mut note, kernels.len() as u32).unwrap();
    kernels.for_each(|(name, parameters)| kernel(&mut note, &name, parameters));

    let mut image = vec![0; 140];
    let mut put = |at: usize, bytes: &[u8]| image[at..][..bytes.len()].copy_from_slice(bytes);
    // The ELF header, one `PT_NOTE` segment at 64, and the note's header at 120.
    put(0, b"\x7fELF\x02\x01\x01");
    put(32, &[64]);
    put(54, &[56, 0, 1]);
    put(64, &[4]);
    put(72, &[120]);
    put(96, &(20 + note.len()).to_le_bytes());
    put(120, &[7]);
    put(124, &(note.len() as u32).to_le_bytes());
    put(128, b"\x20\0\0\0AMDGPU");
    image.extend(note);
    image
}
