//! Imports point one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::project;

/// Adds the top-level modules that the code under `path` names, apart from its tests.
fn collect_imports(path: &Path, imports: &mut BTreeSet<String>) {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return;
    }
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .for_each(|entry| collect_imports(&entry.unwrap().path(), imports));
    }
    let text = fs::read_to_string(path).unwrap();
    let code =
        text.lines().take_while(|line| *line != "mod tests {").filter(|line| !line.trim().starts_with("//"));
    let code = code.collect::<Vec<_>>().join(" ");
    for (_, rest) in code.match_indices("crate::").map(|(at, start)| code.split_at(at + start.len())) {
        let paths = rest
            .strip_prefix('{')
            .map_or(vec![rest], |list| list[..list.find(';').unwrap()].split(',').collect());
        let module =
            |path: &str| path.trim().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
        imports.extend(paths.into_iter().map(module));
    }
}

/// What is left after modules that import nothing have been taken away, one by one.
fn on_or_above_a_cycle(mut graph: BTreeMap<String, BTreeSet<String>>) -> BTreeMap<String, BTreeSet<String>> {
    loop {
        let modules: BTreeSet<_> = graph.keys().cloned().collect();
        for (module, imports) in &mut graph {
            imports.retain(|import| import != module && modules.contains(import));
        }
        graph.retain(|_, imports| !imports.is_empty());
        if graph.len() == modules.len() {
            return graph;
        }
    }
}

#[test]
fn no_folders_import_each_other() {
    let mut graph = BTreeMap::<_, BTreeSet<_>>::new();
    for folder in
        fs::read_dir(project("src")).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
    {
        collect_imports(
            &folder,
            graph.entry(folder.file_name().unwrap().to_str().unwrap().to_owned()).or_default(),
        );
    }
    assert_eq!(on_or_above_a_cycle(graph.clone()), BTreeMap::new());

    graph.get_mut("state").unwrap().insert("rules".to_owned());
    assert!(on_or_above_a_cycle(graph).contains_key("state"));
}
