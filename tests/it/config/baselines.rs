//! Saving a baseline.

use std::fs;
use std::path::Path;

use rocprof_guard::config::{Rules, save_baseline};
use rocprof_guard::report::{Baseline, LaunchSet};

use super::{assert_says, fixture};

fn load(path: &Path) -> Baseline {
    Rules::load(None, &[("baseline", path.display().to_string())]).unwrap().baseline.unwrap()
}

fn one_entry(arch: &str, region: &str, kernel: &str) -> Baseline {
    [(arch.into(), [(region.into(), vec![LaunchSet::from([(kernel.into(), 1)])])].into())].into()
}

#[test]
fn the_same_launches_give_the_same_bytes_in_any_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/baseline.toml");
    let mut baseline = load(&fixture("baseline.toml"));
    baseline.get_mut("gfx90a").unwrap().get_mut("step").unwrap().reverse();
    save_baseline(&path, &baseline).unwrap();
    assert_eq!(fs::read_to_string(path).unwrap(), fs::read_to_string(fixture("baseline.toml")).unwrap());
}

#[test]
fn saving_replaces_its_own_architecture_and_keeps_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("baseline.toml");
    fs::copy(fixture("baseline.toml"), &path).unwrap();
    let mut expected = one_entry("gfx90a", "other", "k");
    save_baseline(&path, &expected).unwrap();
    expected.insert("gfx942".into(), load(&fixture("baseline.toml"))["gfx942"].clone());
    assert_eq!(load(&path), expected);
}

#[test]
fn any_name_comes_back_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("baseline.toml");
    for name in ["", "a.b", "]]\nformat = 2", "\"'\\", "\u{1b}[0m\u{7f}é", "format"] {
        let baseline = one_entry("gfx90a", name, name);
        save_baseline(&path, &baseline).unwrap();
        assert_eq!(load(&path), baseline);
    }
}

#[test]
fn a_file_that_is_no_baseline_of_ours_is_never_saved_over() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("baseline.toml");
    for (text, cause) in [("format = 2", "format 2"), ("<<<<<<< HEAD", ":1"), ("a = 1", "not a baseline")] {
        fs::write(&path, text).unwrap();
        let error = save_baseline(&path, &one_entry("gfx90a", "step", "k")).unwrap_err();
        assert_says(error, &["baseline.toml", cause]);
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn a_baseline_of_many_lines_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("baseline.toml");
    let mut baseline = one_entry("gfx90a", "step", "k");
    let launches = &mut baseline.get_mut("gfx90a").unwrap().get_mut("step").unwrap()[0];
    launches.extend((0..150_000).map(|number| (number.to_string(), 1)));
    save_baseline(&path, &baseline).unwrap();
    assert!(load(&path) == baseline);
}
