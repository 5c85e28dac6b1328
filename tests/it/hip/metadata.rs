//! Reading kernels' layouts from a code object.

use rocprof_guard::hip::Layouts;

use super::image::code_object;

const PARAMETERS: &[(&str, u32)] = &[("by_value", 4), ("global_buffer", 8), ("by_value", 24)];

fn image(count: usize) -> Vec<u8> {
    code_object((0..count).map(|number| (format!("k{number}"), PARAMETERS)))
}

#[test]
fn a_note_longer_than_the_window_gives_every_kernel() {
    let layouts = Layouts::read(&image(1000).as_slice());
    for number in 0..1000 {
        let found = layouts.get(&format!("k{number}")).unwrap().parameters().iter();
        let found: Vec<_> = found.map(|it| (it.position, it.offset, it.size, it.pointer.is_some())).collect();
        assert_eq!(found, [(1, 8, 8, true), (2, 16, 24, false)]);
    }
}

#[test]
fn a_kernel_with_an_unknown_kind_of_argument_is_left_out() {
    let kernels = [("odd".to_owned(), &[("hologram", 8)][..]), ("plain".to_owned(), PARAMETERS)];
    let layouts = Layouts::read(&code_object(kernels.into_iter()).as_slice());
    assert!(layouts.get("odd").is_none() && layouts.get("plain").is_some());
}

#[test]
fn a_damaged_code_object_is_read_without_a_panic() {
    let (whole, mut random) = (image(2), fastrand::Rng::with_seed(1));
    for place in 0..whole.len() {
        assert!(Layouts::read(&&whole[..place]).get("k1").is_none());
        let mut damaged = whole.clone();
        damaged[place] = random.u8(..);
        assert!(Layouts::read(&damaged.as_slice()).iter().count() <= 2);
    }
}
