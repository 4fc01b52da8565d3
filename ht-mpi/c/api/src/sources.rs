//! Finds the functions that the C library's sources implement.
//!
//! An implementation is a `fn MPI_Name(`. It also serves `MPI_Name_x`, and `MPI_Name_c` unless
//! that has its own.
//! If its last parameter is called `form`, it serves the nonblocking and persistent forms too.
//! If it has a `target_count`, it serves the one-sided form with a request too.
//! If it is called `call`, it gets the function's name, and has to put that in the status line.
//! If it is called `attempt`, the function is compiled twice: see `ops::window::Attempt`.
//! If its first two are `send` and `receive`, each gets a buffer with its counts and types as one
//! `Side`, and it serves `MPI_Namev` and `MPI_Namew` too.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use crate::api;
use crate::model::Function;

/// What the library is built for. Firmware lacks the modules whose `mod` line tests `host`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Host,
    Firmware,
}

/// The implemented functions.
#[derive(Default)]
pub struct Implementations {
    general: BTreeMap<String, Implementation>,
}

pub(crate) struct Implementation {
    /// Such as `crate::p2p::MPI_Send`.
    pub path: String,
    /// Absent where a macro supplies them.
    pub parameters: Option<Vec<String>>,
    /// False if it returns nothing, in place of a `Result`.
    pub can_fail: bool,
    /// Present if it takes a `form`.
    pub form: Option<Form>,
    pub takes_attempt: bool,
    pub takes_sides: bool,
}

/// Which of an operation's functions was called.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Blocking,
    Nonblocking,
    Persistent,
    /// Of a one-sided operation, such as `MPI_Rput`.
    Request,
}

impl Implementations {
    /// Reads the sources under `directory`, the library's `src`.
    pub fn find(directory: &Path, platform: Platform) -> io::Result<Self> {
        let mut found = Self::default();
        let root = fs::read_to_string(directory.join("lib.rs"))?;
        found.visit(directory, ("crate", &root), platform)?;
        Ok(found)
    }

    pub(crate) fn of(&self, function: &Function) -> Option<&Implementation> {
        let base = function.base_name().trim_end_matches("_x");
        (self.general.get(&function.name)).or(self.general.get(base))
    }

    fn visit(
        &mut self,
        directory: &Path,
        (parent, parent_text): (&str, &str),
        platform: Platform,
    ) -> io::Result<()> {
        for entry in directory.read_dir()? {
            let file = entry?.path();
            if file.extension().is_none_or(|extension| extension != "rs") {
                continue;
            }
            let text = fs::read_to_string(&file)?;
            let stem = file.file_stem().unwrap().display();
            let is_host_only = |item: &str| {
                item.ends_with(&format!("mod {stem}")) && item.contains("feature = \"host\"")
            };
            if platform == Platform::Firmware && parent_text.split(';').any(is_host_only) {
                continue;
            }
            let module = format!("{parent}::{stem}");
            let code = text.lines().filter(|line| !line.trim().starts_with("//"));
            let code: String = code.collect();
            for rest in code.split("fn MPI_").skip(1) {
                self.add(&module, rest)?;
            }
            if file.with_extension("").is_dir() {
                self.visit(&file.with_extension(""), (&module, &code), platform)?;
            }
        }
        Ok(())
    }

    /// `rest` is the source after `fn MPI_`.
    fn add(&mut self, module: &str, rest: &str) -> io::Result<()> {
        let end = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
        let (name, rest) = rest.split_at(end);
        let signature = rest.split('{').next().unwrap_or_default();
        let can_fail = !signature.trim_end().ends_with(')');
        let mut parameters = rest.starts_with(['(', '<']).then(|| parameter_names(rest));
        let takes = |name| {
            (parameters.as_mut()).is_some_and(|names| names.pop_if(|last| last == name).is_some())
        };
        let [takes_attempt, takes_form] = ["attempt", "form"].map(takes);
        // A macro's argument `fn MPI_Send(attempt: _)` names only that parameter.
        let parameters = parameters.filter(|names| !(takes_attempt && names.is_empty()));
        let takes_sides = parameters.iter().flatten().take(2).eq(["send", "receive"]);
        let unequal = ["v", "w"]
            .map(|suffix| format!("{name}{suffix}"))
            .into_iter();
        let unequal =
            unequal.filter(|it| takes_sides && api().function(&format!("MPI_{it}")).is_some());
        let mut served = Vec::new();
        for name in unequal.chain([name.to_owned()]) {
            if takes_form {
                served.push((format!("I{}", name.to_lowercase()), Some(Form::Nonblocking)));
                served.push((format!("{name}_init"), Some(Form::Persistent)));
            }
            served.push((name, takes_form.then_some(Form::Blocking)));
        }
        if (parameters.iter().flatten()).any(|name| name == "target_count") {
            served.push((format!("R{}", name.to_lowercase()), Some(Form::Request)));
        }
        for (served_name, form) in served {
            let served_name = format!("MPI_{served_name}");
            let implementation = Implementation {
                path: format!("{module}::MPI_{name}"),
                parameters: parameters.clone(),
                can_fail,
                form,
                takes_attempt,
                takes_sides,
            };
            let fault = if api().function(&served_name).is_none() {
                "is not in the API table"
            } else if self
                .general
                .insert(served_name.clone(), implementation)
                .is_some()
            {
                "is implemented twice"
            } else {
                continue;
            };
            return Err(io::Error::other(format!("{module}: {served_name} {fault}")));
        }
        Ok(())
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The names in the first parenthesised list of `source`, without leading underscores.
fn parameter_names(source: &str) -> Vec<String> {
    let mut depth = 0;
    let list = source.chars().skip_while(|&c| c != '(').take_while(|&c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth > 0
    });
    let list: String = list.collect();
    let name_before = |(colon, _)| {
        let name = list[..colon].rsplit(|c| !is_word(c)).next()?;
        Some(name.trim_start_matches('_').to_owned())
    };
    list.match_indices(": ").filter_map(name_before).collect()
}
