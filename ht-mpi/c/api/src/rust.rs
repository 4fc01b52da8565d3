//! Writes the C library's Rust view of the ABI, and its exported symbols.

use std::collections::BTreeMap;

use crate::api;
use crate::model::{Constant, Direction, Function, Handle, Kind, Length, Parameter};
use crate::sources::{Form, Implementation, Implementations};

/// The ABI's callback types and constants, under their C names.
pub fn definitions() -> String {
    let callbacks = api().callbacks.iter().map(|callback| {
        let dots = if callback.variadic { ", ..." } else { "" };
        let (name, list, returns) = (&callback.name, declarations(callback), returns(callback));
        format!("pub type {name} = Option<unsafe extern \"C\" fn({list}{dots}){returns}>;\n")
    });
    let constants = api().constants.iter().map(constant);
    callbacks.chain(constants).chain([names()]).collect()
}

/// The predefined datatypes to which a build for firmware keeps, from a list of their names.
pub fn chosen_datatypes(list: Option<&str>) -> Result<String, String> {
    let is_datatype = |name: &str| {
        let is_it = |it: &Constant| it.name == name && it.kind == Kind::Handle(Handle::Datatype);
        name != "MPI_DATATYPE_NULL" && api().constants.iter().any(is_it)
    };
    let names = list.unwrap_or_default().split([' ', ',']);
    let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
    if let Some(name) = names.iter().find(|name| !is_datatype(name)) {
        return Err(format!(
            "HT_BUILD_DATATYPES names {name}, which is no predefined datatype"
        ));
    }
    let (count, names) = (names.len(), names.join(", "));
    Ok(format!(
        "pub const CHOSEN_DATATYPES: [MPI_Datatype; {count}] = [{names}];\n"
    ))
}

/// A function that gives the default name of each object that can have one.
fn names() -> String {
    let mut arms = BTreeMap::new();
    for Constant {
        name, kind, value, ..
    } in &api().constants
    {
        if let Kind::Handle(Handle::Comm | Handle::Datatype | Handle::Win) = kind {
            arms.entry(value)
                .or_insert(format!("{value} => \"{name}\", "));
        }
    }
    let arms: String = arms.into_values().collect();
    format!(
        "pub fn predefined_name(number: usize) -> &'static str {{ match number {{ {arms}_ => \"\" }} }}"
    )
}

fn constant(constant: &Constant) -> String {
    let Constant { name, value, .. } = constant;
    let element = element_type(constant.kind);
    let (rust_type, value) = match constant.kind {
        kind if constant.array || kind == Kind::Buffer => (
            format!("*mut {element}"),
            format!("core::ptr::without_provenance_mut({value})"),
        ),
        Kind::Handle(_) => (element.clone(), format!("{element}({value})")),
        Kind::Callback(_) | Kind::Strings | Kind::StringLists => {
            ("usize".into(), value.to_string())
        }
        _ => (element, value.to_string()),
    };
    format!("pub const {name}: {rust_type} = {value};\n")
}

/// Every `MPI_` and `PMPI_` symbol. The error names an implementation that disagrees with the
/// table about its parameters' names; the compiler checks their types.
pub fn exports(implemented: &Implementations) -> Result<String, String> {
    let export = |function| export(function, implemented);
    api().functions.iter().map(export).collect()
}

/// Both symbols jump to one private body, so that a profiler can replace either.
fn export(function: &Function, implemented: &Implementations) -> Result<String, String> {
    let name = &function.name;
    let signature = format!("({}){}", declarations(function), returns(function));
    let names: Vec<_> = function.parameters.iter().map(|p| p.name).collect();
    let names = names.join(", ");
    let owner = owner(function);
    let body = match implemented.of(function) {
        None => format!("entry::unsupported(\"{name}\", {owner})"),
        Some(Implementation { path, .. }) if function.returns.is_some() => {
            format!("{path}({names})")
        }
        Some(implementation) => {
            let (path, arguments) = (&implementation.path, arguments(function, implementation)?);
            let check = if implementation.can_fail { "?" } else { "" };
            let plain =
                |last: &str| format!("|| Ok({path}({}{last}){check})", arguments.join(", "));
            let run = |last: &str| match implementation.form {
                Some(Form::Request) => format!(
                    "|| Ok(crate::window::operations::with_request(\
                     win, FromC::from_c(request, \"request\")?, ({}{last}), #[inline(always)] {})?)",
                    name.starts_with("MPI_Rget"),
                    plain(last),
                ),
                _ => plain(last),
            };
            let anytime = function.anytime;
            let call = |run| format!("entry::call(&\"{name}\", {anytime}, {owner}, {run})");
            match implementation.takes_attempt {
                false => call(run("")),
                // The first attempt jumps to the second, and so needs no stack frame.
                true => format!(
                    "#[inline(never)] unsafe extern \"C\" fn second{signature} {{ {} }} \
                     if entry::first_attempt(#[inline(always)] {}) {{ MPI_SUCCESS }} \
                     else {{ second({names}) }}",
                    call(run(", Attempt::Entered")),
                    run(", Attempt::FastPath"),
                ),
            }
        }
    };
    let link = match has_own_handler(function) {
        true => "crate::objects::errhandlers::link(); ",
        false => "",
    };
    let symbol = |prefix| {
        format!(
            "#[unsafe(no_mangle)]\n\
             unsafe extern \"C\" fn {prefix}{name}{signature} {{ body_{name}({names}) }}\n"
        )
    };
    Ok(format!(
        "#[inline(never)]\nunsafe extern \"C\" fn body_{name}{signature} {{ {link}{body} }}\n{}{}",
        symbol(""),
        symbol("P"),
    ))
}

/// Whether its errors may return even though the program has set no handler: those of a file do, and
/// so may those of a call that is passed one.
fn has_own_handler(function: &Function) -> bool {
    let has_one = |p: &Parameter| matches!(p.kind, Kind::Handle(Handle::Errhandler | Handle::File));
    function.parameters.iter().any(has_one)
}

/// The object whose error handler hears of a failure, or else the handler that the call is passed,
/// or else a group, which leads to its session (MPI 5.0, section 9.3).
fn owner(function: &Function) -> String {
    use Handle::{Comm, Errhandler, File, Group, Message, Request, Session, Win};
    if let "MPI_File_open" | "MPI_File_delete" | "MPI_Register_datarep" = function.base_name() {
        return "MPI_FILE_NULL.0".to_owned();
    }
    let has_handler = |p: &&Parameter| match p.kind {
        Kind::Handle(Comm | File | Message | Request | Session | Win) => {
            p.direction != Direction::Out && p.length.is_none()
        }
        Kind::Handle(Errhandler) => p.direction == Direction::In,
        _ => false,
    };
    let is_group =
        |p: &&Parameter| matches!(p.kind, Kind::Handle(Group)) && p.direction != Direction::Out;
    let parameters = || function.parameters.iter();
    match (parameters().find(has_handler)).or_else(|| parameters().find(is_group)) {
        None => "MPI_COMM_SELF.0".to_owned(),
        Some(p) if p.direction == Direction::In => format!("{}.0", p.name),
        Some(p) => format!("{}.as_ref().map_or(MPI_COMM_SELF.0, |h| h.0)", p.name),
    }
}

fn arguments(function: &Function, implementation: &Implementation) -> Result<Vec<String>, String> {
    let (form, taken_by_form) = match implementation.form {
        None => (None, 0),
        Some(Form::Blocking) => (Some("Form::Blocking"), 0),
        Some(Form::Nonblocking) => (Some("Form::nonblocking(request)?"), 1),
        Some(Form::Persistent) => (Some("Form::persistent(info, request)?"), 2),
        Some(Form::Request) => (None, 1),
    };
    let mut rest = &function.parameters[..function.parameters.len() - taken_by_form];
    let mut passed = Vec::new();
    if implementation.takes_sides {
        passed.extend(["send", "receive"].map(|name| (name, take_side(function, name, &mut rest))));
    }
    passed.extend(rest.iter().map(|p| (p.name, argument(function, p))));
    let (expected, mut converted): (Vec<_>, Vec<_>) = passed.into_iter().unzip();
    if (implementation.parameters.as_ref()).is_some_and(|actual| *actual != expected) {
        let (path, expected) = (&implementation.path, expected.join(", "));
        let name = &function.name;
        return Err(format!("to serve {name}, {path} must take ({expected})"));
    }
    converted.extend(form.map(str::to_owned));
    Ok(converted)
}

/// The `Side` that the parameters from a buffer to its datatype make.
fn take_side(function: &Function, name: &str, rest: &mut &[Parameter]) -> String {
    let last = rest
        .iter()
        .position(|p| p.kind == Kind::Handle(Handle::Datatype));
    let last = last.expect("a side has a datatype");
    let shape = match (rest[1].length, rest[last].length) {
        (None, _) => "Even",
        (_, None) => "Varied",
        _ => "Typed",
    };
    let (names, buffer) = (name.to_uppercase(), rest[0].name);
    let fields: Vec<_> = rest[1..=last]
        .iter()
        .map(|it| argument(function, it))
        .collect();
    let fields = fields.join(", ");
    *rest = &rest[last + 1..];
    format!("Side::new(&side::{names}, {buffer}, side::Shape::{shape}({fields}))")
}

fn argument(function: &Function, parameter: &Parameter) -> String {
    let name = parameter.name;
    let has = |name| function.parameters.iter().any(|it| it.name == name);
    let value = match (parameter.kind, parameter.length) {
        // `MPI_Info_get` does not count the terminator. The other lengths are passed by address.
        (Kind::String, Some(Length::Parameter("valuelen"))) => {
            format!("Span::new({name}, i64::from(valuelen) + 1, \"valuelen\")?")
        }
        // A tool may leave a string out by its length.
        (Kind::String, Some(Length::Parameter(len))) if function.c_only => {
            format!("Span::new({name}, {len}.as_ref().map_or(0, |len| 0.max(*len)), \"{len}\")?")
        }
        (Kind::String, Some(Length::Parameter(len))) => {
            format!("Span::new({name}, *{len}, \"{len}\")?")
        }
        (Kind::Strings, None) if has("argc") => "Span::new(argv, argc, \"argc\")?".to_owned(),
        (_, None | Some(Length::Implied)) => name.to_owned(),
        // A spawn's arrays matter only at its root, and a tool gets its errors as codes.
        _ if has("array_of_errcodes") || function.c_only && has("indices") => name.to_owned(),
        (_, Some(Length::Parameter(len) | Length::Constant(len))) => {
            format!("Span::new({name}, {len}, \"{len}\")?")
        }
    };
    format!("FromC::from_c({value}, \"{name}\")?")
}

fn returns(function: &Function) -> String {
    match function.returns {
        Some(Kind::Void) => String::new(),
        kind => format!(" -> {}", element_type(kind.unwrap_or(Kind::Int))),
    }
}

fn declarations(function: &Function) -> String {
    let declare = |p: &Parameter| format!("{}: {}", p.name, rust_type(p));
    let list: Vec<_> = function.parameters.iter().map(declare).collect();
    list.join(", ")
}

fn rust_type(parameter: &Parameter) -> String {
    let element = element_type(parameter.kind);
    match parameter.direction {
        Direction::In if parameter.is_indirect() => format!("*const {element}"),
        Direction::In => element,
        Direction::Out | Direction::InOut => format!("*mut {element}"),
    }
}

fn element_type(kind: Kind) -> String {
    let name = match kind {
        Kind::Int | Kind::Bool | Kind::Index | Kind::Weight | Kind::ToolEnum(_) => "i32",
        Kind::Range => "[i32; 3]",
        Kind::Aint => "isize",
        Kind::Offset | Kind::Count => "i64",
        Kind::Double => "f64",
        Kind::Void => "()",
        Kind::Buffer | Kind::String => "u8",
        Kind::Pointer | Kind::State | Kind::SmallState => "*mut u8",
        Kind::Status => "MPI_Status",
        Kind::Strings => "*const *const u8",
        Kind::StringLists | Kind::MainArgv => "*const *const *const u8",
        Kind::MainArgc => "*const i32",
        Kind::ToolHandle(_) => "usize",
        Kind::Handle(handle) => return format!("MPI_{}", handle.name()),
        Kind::Callback(name) => return format!("MPI_{name}"),
    };
    name.to_owned()
}
