//! A function's C signature in MPICH's ABI.

use ht_mpi_api::{Direction, Function, Handle, Kind, Parameter, api, c_type};

/// The function whose parameters it has. MPICH gives a partition a large count in both forms.
pub fn shape_of(function: &Function) -> &Function {
    match &*function.name {
        name @ ("MPI_Psend_init" | "MPI_Precv_init") => api().function(&format!("{name}_c")),
        _ => None,
    }
    .unwrap_or(function)
}

/// The declaration of a function in the names of MPICH's header, for a compiler to compare with it.
pub fn prototype(function: &Function) -> String {
    signature(function, &function.name, c_type)
}

/// The signature under `name`, in the types of `runtime.h`.
pub fn c_signature(function: &Function, name: &str) -> String {
    signature(function, name, |parameter| {
        let standard = c_type(parameter);
        match parameter.kind {
            Kind::Handle(Handle::File) => standard.replace("MPI_File", "file_handle"),
            Kind::Handle(handle) => standard.replace(&format!("MPI_{}", handle.name()), "int"),
            Kind::Status => standard.replace("MPI_Status", "short_status"),
            Kind::Callback(_) if !function.c_only => "procedure *".to_owned(),
            Kind::ToolEnum(_) => standard.replace(standard.trim_end_matches(" *"), "int"),
            _ => standard,
        }
    })
}

fn signature(function: &Function, name: &str, type_of: impl Fn(&Parameter) -> String) -> String {
    let declare = |parameter: &Parameter| match parameter.kind {
        Kind::Range => format!("int {}[][3]", parameter.name),
        _ => format!("{} {}", type_of(parameter), parameter.name),
    };
    let mut list: Vec<_> = shape_of(function).parameters.iter().map(declare).collect();
    if function.variadic {
        list.push("...".to_owned());
    } else if list.is_empty() {
        list.push("void".to_owned());
    }
    let returned = Parameter {
        name: "",
        kind: function.returns.unwrap_or(Kind::Int),
        direction: Direction::In,
        length: None,
    };
    format!("{} {name}({})", type_of(&returned), list.join(", "))
}
