//! Reads the table's files. They are part of the source, so a mistake in one stops the build.

use crate::model::{Constant, Direction, Function, Handle, Kind, Length, Parameter};

/// Each line that says something, with the `[section]` that it is in.
fn entries(text: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut section = "";
    text.lines().filter_map(move |line| {
        if let Some(title) = line.strip_prefix('[').and_then(|l| l.strip_suffix(']')) {
            section = title;
            return None;
        }
        (!line.is_empty() && !line.starts_with('#')).then_some((section, line))
    })
}

pub fn functions(text: &'static str) -> Vec<Function> {
    let mut all = Vec::new();
    for (chapter, line) in entries(text) {
        let form = |large| function(chapter, line, large).unwrap_or_else(|| malformed(line));
        all.push(form(false));
        if line.contains('|') {
            all.push(form(true));
        }
    }
    all
}

fn function(chapter: &'static str, line: &'static str, large: bool) -> Option<Function> {
    let (name, rest) = line.split_once('(')?;
    let (list, flags) = rest.split_once(')')?;
    let mut function = Function {
        name: format!("MPI_{name}{}", if large { "_c" } else { "" }),
        chapter,
        parameters: list
            .split_terminator(", ")
            .filter(|text| large || !text.contains("-|"))
            .map(|text| parameter(text, large))
            .collect::<Option<_>>()?,
        returns: None,
        large,
        anytime: false,
        c_only: false,
        deprecated: false,
        variadic: false,
    };
    for flag in flags.split_whitespace() {
        match flag {
            "anytime" => function.anytime = true,
            "c-only" => function.c_only = true,
            "deprecated" => function.deprecated = true,
            "variadic" => function.variadic = true,
            _ => function.returns = Some(kind(flag.strip_prefix("returns=")?)?),
        }
    }
    Some(function)
}

fn parameter(text: &'static str, large: bool) -> Option<Parameter> {
    let (direction, kinds, name) = match text.split(' ').collect::<Vec<_>>()[..] {
        [kinds, name] => (Direction::In, kinds, name),
        ["out", kinds, name] => (Direction::Out, kinds, name),
        ["inout", kinds, name] => (Direction::InOut, kinds, name),
        _ => return None,
    };
    let (small_kind, large_kind) = kinds.split_once('|').unwrap_or((kinds, kinds));
    let (name, length) = match name.strip_suffix(']').and_then(|n| n.split_once('[')) {
        None => (name, None),
        Some((name, "*")) => (name, Some(Length::Implied)),
        Some((name, len)) if len.starts_with("MPI_") => (name, Some(Length::Constant(len))),
        Some((name, len)) => (name, Some(Length::Parameter(len))),
    };
    Some(Parameter {
        name,
        kind: kind(if large { large_kind } else { small_kind })?,
        direction,
        length,
    })
}

fn kind(word: &'static str) -> Option<Kind> {
    Some(match word {
        "int" => Kind::Int,
        "bool" => Kind::Bool,
        "index" => Kind::Index,
        "weight" => Kind::Weight,
        "range" => Kind::Range,
        "Aint" => Kind::Aint,
        "Offset" => Kind::Offset,
        "Count" => Kind::Count,
        "double" => Kind::Double,
        "void" => Kind::Void,
        "buffer" => Kind::Buffer,
        "pointer" => Kind::Pointer,
        "state" => Kind::State,
        "small_state" => Kind::SmallState,
        "Status" => Kind::Status,
        "string" => Kind::String,
        "strings" => Kind::Strings,
        "string_lists" => Kind::StringLists,
        "main_argc" => Kind::MainArgc,
        "main_argv" => Kind::MainArgv,
        "T_cb_safety" | "T_source_order" => Kind::ToolEnum(word),
        _ if word.contains("_function") => Kind::Callback(word),
        _ if word.starts_with("T_") => Kind::ToolHandle(word),
        _ => Kind::Handle(Handle::ALL.into_iter().find(|h| h.name() == word)?),
    })
}

pub fn constants(text: &'static str) -> Vec<Constant> {
    let mut all = Vec::new();
    for (section, line) in entries(text) {
        all.push(constant(section, line, &all).unwrap_or_else(|| malformed(line)));
    }
    all
}

fn constant(section: &'static str, line: &str, earlier: &[Constant]) -> Option<Constant> {
    let (name, value) = line.split_once(' ')?;
    let alias = earlier.iter().find(|c| &c.name["MPI_".len()..] == value);
    Some(Constant {
        name: format!("MPI_{name}"),
        kind: kind(section.trim_end_matches("[]"))?,
        array: section.ends_with("[]"),
        value: match (alias, value.strip_prefix("0x")) {
            (Some(constant), _) => constant.value,
            (None, Some(digits)) => i64::from_str_radix(digits, 16).ok()?,
            (None, None) => value.parse().ok()?,
        },
    })
}

fn malformed(line: &str) -> ! {
    panic!("malformed line in the API table: {line}")
}
