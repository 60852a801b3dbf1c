//! No files of a crate import each other in a circle.
//!
//! A file depends on the files that define the names it uses. Re-exports are followed to the definition, so a parent
//! module that only declares and re-exports its children is in no circle. Code under `#[cfg(test)]` is left out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree, Visibility};

use crate::architecture::{crates, root};

/// The segments of a path such as `crate::table::Key`. The crate's root module has none.
type Segments = Vec<String>;

/// What one file defines, imports and mentions.
#[derive(Default)]
struct Module {
    file: PathBuf,
    defined: HashSet<String>,
    imported: HashMap<String, Segments>,
    /// Those of its imports that it does not re-export.
    private: HashSet<String>,
    globs: Vec<Segments>,
    mentioned: Vec<Segments>,
}

impl Module {
    fn add_import(&mut self, mut path: Segments, tree: &UseTree, is_reexport: bool) {
        let (last, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_import(path, &step.tree, is_reexport);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_import(path.clone(), tree, is_reexport);
                }
                return;
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if last != "self" {
            path.push(last.to_string());
        }
        // A trait is used without being named again.
        if !is_reexport {
            self.mentioned.push(path.clone());
        }
        let name = name.unwrap_or_else(|| path[path.len() - 1].clone());
        if !is_reexport {
            self.private.insert(name.clone());
        }
        self.imported.insert(name, path);
    }
}

/// Every path in `tokens`. Reading tokens, and not syntax, also finds those inside macro calls.
fn paths_in(tokens: TokenStream) -> Vec<Segments> {
    let mut paths: Vec<Segments> = Vec::new();
    let mut punctuation = String::new();
    let mut follows_name = false;
    for token in tokens {
        match &token {
            TokenTree::Punct(mark) => {
                punctuation.push(mark.as_char());
                continue;
            }
            TokenTree::Ident(name) => match (punctuation.as_str(), paths.last_mut()) {
                ("::", Some(path)) if follows_name => path.push(name.to_string()),
                ("." | "?.", _) => {}
                _ => paths.push(vec![name.to_string()]),
            },
            TokenTree::Group(group) => paths.extend(paths_in(group.stream())),
            TokenTree::Literal(_) => {}
        }
        follows_name = matches!(token, TokenTree::Ident(_));
        punctuation.clear();
    }
    paths
}

fn defined_by(item: &Item) -> Vec<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        // A macro may define any name that it is given.
        Item::Macro(call) => return paths_in(call.to_token_stream()).concat(),
        _ => return Vec::new(),
    };
    vec![name.to_string()]
}

fn is_for_tests(item: &Item) -> bool {
    let text = item.to_token_stream().to_string();
    let attributes = text.split(['{', ';']).next().unwrap_or_default();
    attributes.contains("# [cfg (test)]")
}

/// The modules of one library or binary, by their paths.
struct Modules(BTreeMap<Segments, Module>);

impl Modules {
    fn read(root_file: &Path) -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.add(Vec::new(), root_file, root_file.parent().unwrap());
        modules
    }

    /// Adds the module in `file`, and its children, whose files are in `folder`.
    fn add(&mut self, path: Segments, file: &Path, folder: &Path) {
        let mut module = Module {
            file: file.to_owned(),
            ..Module::default()
        };
        let parsed = syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap();
        for item in parsed.items.iter().filter(|item| !is_for_tests(item)) {
            match item {
                Item::Mod(child) if child.content.is_none() => {
                    let name = child.ident.to_string();
                    let folder = folder.join(&name);
                    let files = [folder.with_extension("rs"), folder.join("mod.rs")];
                    let file = files.iter().find(|file| file.exists()).unwrap();
                    self.add([path.clone(), vec![name]].concat(), file, &folder);
                }
                Item::Use(import) => {
                    let is_reexport = !matches!(import.vis, Visibility::Inherited);
                    module.add_import(Vec::new(), &import.tree, is_reexport);
                }
                _ => {
                    module.defined.extend(defined_by(item));
                    module.mentioned.extend(paths_in(item.to_token_stream()));
                }
            }
        }
        self.0.insert(path, module);
    }

    /// The module that defines what `path` names in module `from`. A module itself, or another crate's item, has none.
    fn definer(&self, from: &[String], path: &[String], may_glob: bool) -> Option<&Module> {
        let (first, rest) = path.split_first()?;
        let module = self.0.get(from)?;
        let child = [from, &path[..1]].concat();
        match first.as_str() {
            "crate" => return self.definer(&[], rest, true),
            "super" => return self.definer(from.split_last()?.1, rest, true),
            "self" => return self.definer(from, rest, true),
            _ if !rest.is_empty() && self.0.contains_key(&child) => {
                if self.0[&child].private.contains(&rest[0]) {
                    return None;
                }
                return self.definer(&child, rest, true);
            }
            _ => {}
        }
        match module.imported.get(first) {
            // In `use sha2::sha2`, the first segment is another crate and not this import.
            Some(target) if target[0] == *first && !self.0.contains_key(&child) => None,
            Some(target) => self.definer(from, &[target, rest].concat(), false),
            None if module.defined.contains(first) => Some(module),
            None if may_glob => {
                let through = |glob: &Segments| self.definer(from, &[glob, path].concat(), false);
                module.globs.iter().find_map(through)
            }
            None => None,
        }
    }

    /// For each file, the other files that it uses, each with one name that it takes from there.
    fn uses(&self) -> BTreeMap<&Path, BTreeMap<&Path, String>> {
        let mut uses = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (from, module) in &self.0 {
            for path in &module.mentioned {
                if let Some(used) = self.definer(from, path, true)
                    && used.file != module.file
                {
                    let of_file = uses.entry(module.file.as_path()).or_default();
                    of_file.insert(used.file.as_path(), path.join("::"));
                }
            }
        }
        uses
    }
}

/// The shortest circle through each file that is in one, as `a.rs uses X of b.rs uses Y of a.rs`.
fn circles(root_file: &Path) -> Vec<String> {
    let modules = Modules::read(root_file);
    let uses = modules.uses();
    let folder = root_file.parent().unwrap();
    let name = |file: &Path| file.strip_prefix(folder).unwrap().display().to_string();
    let circle_through = |start: &Path| {
        let mut seen = BTreeSet::new();
        let mut ways = VecDeque::from([(start.to_owned(), name(start))]);
        while let Some((file, way)) = ways.pop_front() {
            for (&next, item) in uses.get(file.as_path()).into_iter().flatten() {
                let way = format!("{way} uses {item} of {}", name(next));
                if next == start {
                    return Some(way);
                }
                if seen.insert(next) {
                    ways.push_back((next.to_owned(), way));
                }
            }
        }
        None
    };
    uses.keys().copied().filter_map(circle_through).collect()
}

#[test]
fn no_files_of_a_crate_import_each_other_in_a_circle() {
    let mut found = Vec::new();
    for (folder, ..) in crates() {
        let roots = ["src/lib.rs", "src/main.rs"].map(|file| root().join(&folder).join(file));
        for file in roots.iter().filter(|file| file.exists()) {
            found.extend(circles(file).iter().map(|it| format!("{folder}: {it}")));
        }
    }
    assert!(found.is_empty(), "{}", found.iter().join("\n"));
}

#[test]
fn a_circle_is_found_through_reexports_globs_and_macros_but_not_through_tests() {
    let circles_with = |second: &str| {
        let folder = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("lib.rs", "mod a; mod b; pub use a::*; pub use b::B;"),
            ("a.rs", "use crate::B; pub struct A(B);"),
            ("b.rs", &format!("pub struct B; {second}")),
        ] {
            fs::write(folder.path().join(file), text).unwrap();
        }
        circles(&folder.path().join("lib.rs"))
    };
    assert_eq!(
        circles_with("use crate::A;")[0],
        "a.rs uses B of b.rs uses crate::A of a.rs"
    );
    assert_eq!(circles_with("fn f() { m!(super::a::A::new()) }").len(), 2);
    assert_eq!(circles_with("use crate::a; fn f(_: a::A) {}").len(), 2);
    assert_eq!(
        circles_with("#[cfg(test)] mod t { use crate::A; }"),
        [""; 0]
    );
}
