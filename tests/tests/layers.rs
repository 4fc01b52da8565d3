//! Imports point one way between the modules of each crate.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const CRATES: &[&str] = &[
    "ht-core",
    "ht-core/c",
    "ht-host",
    "ht-host/openmpi",
    "ht-mpi",
    "ht-mpi/c",
    "ht-mpi/opencl",
];

/// The floors of `ht-mpi`, from the lowest.
const FLOORS: &[&[&str]] = &[
    &["os", "error", "datatype", "buffer", "op", "group"],
    &["engine"],
    &["buffered", "observe", "comm"],
    &["shm"],
    &["collective", "construct", "window", "file"],
    &["ops"],
    &["api", "queue", "host"],
];

/// For each module, those that it uses, each with a file that does.
type Imports = BTreeMap<String, BTreeMap<String, String>>;

/// The words of some source, with a brace for each block, but without `#[cfg(test)]` items.
fn words(tokens: TokenStream, all: &mut Vec<String>) {
    let mut is_test = false;
    for token in tokens {
        match token {
            TokenTree::Group(group)
                if group.delimiter() == Delimiter::Bracket
                    && group.stream().to_string() == "cfg (test)" =>
            {
                is_test = true
            }
            TokenTree::Group(group) if is_test => is_test = group.delimiter() != Delimiter::Brace,
            TokenTree::Group(group) => {
                all.push("{".into());
                words(group.stream(), all);
                all.push("}".into());
            }
            other if is_test => is_test = other.to_string() != ";",
            other => all.push(other.to_string()),
        }
    }
}

/// The first name of each path in the tree that `words` starts with: `a::b`, or `{a::b, c}`.
fn heads(words: &[&str]) -> Vec<String> {
    if words[0] != "{" {
        return vec![words[0].into()];
    }
    let (mut depth, mut heads) = (0, Vec::new());
    for pair in words.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match (depth, pair[0]) {
            (0, _) => break,
            (1, "{" | ",") => heads.push(pair[1].into()),
            _ => {}
        }
    }
    heads
}

/// `sources` are a crate's files, by their paths in `src`.
fn imports(sources: &[(String, String)]) -> Imports {
    let module = |path: &str| path.split(['/', '.']).next().unwrap().to_owned();
    let mut files = Vec::new();
    for (path, text) in sources {
        let mut all = Vec::new();
        words(text.parse().unwrap(), &mut all);
        files.push((path, all));
    }
    // Where each name is from that `lib.rs` passes on.
    let modules: BTreeSet<_> = sources.iter().map(|(path, _)| module(path)).collect();
    let mut homes: BTreeMap<_, _> = modules.iter().map(|it| (it.clone(), it.clone())).collect();
    let (_, root) = files.iter().find(|(path, _)| *path == "lib.rs").unwrap();
    for item in root.split(|word| word == "use").skip(1) {
        let names = item.iter().take_while(|word| *word != ";");
        if modules.contains(&item[0]) {
            names.for_each(|name| _ = homes.entry(name.clone()).or_insert(item[0].clone()));
        }
    }

    let mut imports: Imports = modules
        .iter()
        .map(|it| (it.clone(), BTreeMap::new()))
        .collect();
    imports.remove("lib");
    for (path, words) in files.iter().filter(|(path, _)| *path != "lib.rs") {
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let depth = path.trim_end_matches("/mod.rs").split('/').count();
        let to_root = ["super", ":", ":"].repeat(depth);
        for at in 0..words.len() {
            let rest = &words[at..];
            let named =
                (rest.strip_prefix(&["crate", ":", ":"])).or(rest.strip_prefix(&to_root[..]));
            for used in named
                .into_iter()
                .flat_map(heads)
                .filter_map(|head| homes.get(&head))
            {
                if *used != module(path) {
                    let uses = imports.get_mut(&module(path)).unwrap();
                    uses.insert(used.clone(), path.to_string());
                }
            }
        }
    }
    imports
}

/// The imports that lie on a cycle, or between two cycles.
fn cycles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        let is_used = |module: &String| before.values().any(|uses| uses.contains_key(module));
        imports.retain(|module, uses| {
            uses.retain(|used, _| before.contains_key(used));
            !uses.is_empty() && is_used(module)
        });
        if imports == before {
            return imports;
        }
    }
}

fn sources_of(name: &str) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(name)
        .join("src");
    let (mut sources, mut paths) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(path) = paths.pop() {
        let (full, text) = (root.join(&path), path.to_str().unwrap());
        if full.is_dir() {
            paths.extend(
                full.read_dir()
                    .unwrap()
                    .map(|it| path.join(it.unwrap().file_name())),
            );
        } else if text.ends_with(".rs") && !text.contains("tests") {
            sources.push((text.to_owned(), fs::read_to_string(full).unwrap()));
        }
    }
    sources
}

#[test]
fn no_crate_has_a_cycle_of_imports() {
    for name in CRATES {
        let imports = imports(&sources_of(name));
        assert!(imports.values().any(|uses| !uses.is_empty()), "{name}");
        assert_eq!(cycles(imports), Imports::new(), "{name}");
    }
}

#[test]
fn no_module_of_ht_mpi_imports_from_a_higher_floor() {
    let floor = |module: &str| {
        let found = FLOORS.iter().position(|floor| floor.contains(&module));
        found.unwrap_or_else(|| panic!("{module} is on no floor"))
    };
    for (module, uses) in imports(&sources_of("ht-mpi")) {
        for (used, file) in uses {
            assert!(floor(&used) <= floor(&module), "{file} uses {used}");
        }
    }
}

#[test]
fn a_cycle_is_found_however_it_is_spelt() {
    let has_cycle = |low: &str| {
        let sources = [
            ("lib.rs", "mod low; mod high; pub use high::{Other, Thing};"),
            ("high.rs", "use crate::low::part;"),
            ("low/part.rs", low),
        ];
        !cycles(imports(
            &sources.map(|(path, text)| (path.into(), text.into())),
        ))
        .is_empty()
    };
    assert!(has_cycle("use crate::high::Thing;"));
    assert!(has_cycle("use crate::{low::{a, b}, Thing};"));
    assert!(has_cycle("fn f() { m!(super::super::high::g()) }"));
    assert!(!has_cycle("/// [`crate::Thing`]\nuse super::high;"));
    assert!(!has_cycle("#[cfg(test)] mod tests { use crate::Thing; }"));
}
