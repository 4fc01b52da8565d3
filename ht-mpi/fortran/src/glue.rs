//! The C function behind each Fortran routine. The `ht_` helpers are in `runtime/runtime.h`.

use std::collections::{BTreeMap, BTreeSet};

use ht_mpi_api::{Direction, Handle, Kind, Length, Parameter};

use crate::routine::{self, Routine, Style};

/// The text of `routines.c`. Styles that need the same code share one function.
pub fn routines() -> String {
    let mut symbols_by_code: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    for routine in [Style::Include, Style::Mpi, Style::F08]
        .into_iter()
        .flat_map(routine::all)
    {
        symbols_by_code
            .entry(Glue::code(routine))
            .or_default()
            .insert(routine.symbol());
    }
    let mut text = "#include \"runtime.h\"\n".to_owned();
    for ((returns, rest), symbols) in symbols_by_code {
        let first = symbols.first().expect("each function came from a routine");
        text += &format!("\n{returns} p{first}{rest}");
        for symbol in &symbols {
            text += &format!("HT_ALIAS({symbol}, p{first});\n");
            if symbol != first {
                text += &format!("HT_ALIAS(p{symbol}, p{first});\n");
            }
        }
    }
    text
}

/// One function, as it is put together.
struct Glue {
    routine: Routine,
    before: Vec<String>,
    after: Vec<String>,
    /// What is passed for parameters that an array section stands in for.
    replaced: BTreeMap<&'static str, String>,
    /// Whether a section may turn out to be unusable.
    may_refuse: bool,
}

impl Glue {
    /// The return type, and all that follows the function's name.
    fn code(routine: Routine) -> (&'static str, String) {
        let (before, after, replaced) = Default::default();
        let mut glue = Self {
            routine,
            before,
            after,
            replaced,
            may_refuse: false,
        };
        let parameters = routine.parameters();
        let values: Vec<_> = (0..parameters.len())
            .map(|at| glue.pass(&parameters[at..]))
            .collect();
        let mut call = format!("{}({})", routine.function.name, values.join(", "));
        if glue.may_refuse {
            call = format!("call.refusal ? {} : {call}", glue.refusal());
        }

        let Self {
            mut before,
            mut after,
            ..
        } = glue;
        if before
            .iter()
            .chain(&values)
            .any(|code| code.contains("&call"))
        {
            before.insert(0, "ht_call call; ht_begin(&call);".to_owned());
            if routine.creates_request() {
                after.insert(
                    0,
                    "ht_keep_until_complete(&call, outcome, &c_request);".to_owned(),
                );
            }
            after.push("ht_end(&call);".to_owned());
        }
        if routine.starts_mpi() {
            before.insert(0, "ht_check_flags();".to_owned());
        }
        before.push(match routine.function.returns {
            Some(_) => format!("return {call};"),
            None if routine.has_ierror() => format!("int outcome = {call};"),
            None => format!("{call};"),
        });
        after.extend(
            routine
                .has_ierror()
                .then(|| "if (ierror) *ierror = outcome;".to_owned()),
        );
        let body: String = before
            .iter()
            .chain(&after)
            .map(|line| format!("    {line}\n"))
            .collect();
        let returns = routine.function.returns.map_or("void", element_type);
        (returns, format!("({}) {{\n{body}}}\n", signature(&routine)))
    }

    /// The C argument for the first of `parameters`.
    fn pass(&mut self, parameters: &[Parameter]) -> String {
        let parameter = &parameters[0];
        let Parameter {
            name,
            kind,
            direction,
            length,
        } = *parameter;
        if let Some(value) = self.replaced.remove(name) {
            return value;
        }
        match kind {
            Kind::MainArgc | Kind::MainArgv => "0".to_owned(),
            // Only calls that start processes take these.
            Kind::Strings if name == "argv" => {
                "ht_arguments(&call, argv, argv_length, *comm, *root)".to_owned()
            }
            Kind::Strings => {
                format!("ht_commands(&call, {name}, {name}_length, *count, *comm, *root)")
            }
            Kind::StringLists => {
                format!("ht_argument_lists(&call, {name}, {name}_length, *count, *comm, *root)")
            }
            Kind::Int if name == "array_of_errcodes" => format!("ht_errcodes({name})"),
            Kind::Buffer if self.routine.takes_descriptors() => self.section(parameters),
            Kind::Buffer => format!("ht_buffer({name})"),
            Kind::Status => format!("ht_status({name})"),
            Kind::Weight => format!("ht_weights({name})"),
            Kind::Range => format!("(int (*)[3]){name}"),
            // Before mpi_f08 this argument is the buffer itself, and is not written.
            Kind::Pointer if name == "buffer_addr" && !self.routine.c_pointer => {
                format!("((void){name}, &(void *){{0}})")
            }
            Kind::Handle(handle) if length.is_some() => self.handles(parameter, handle),
            Kind::Handle(handle) => self.handle(parameter, handle),
            Kind::String => self.string(parameter),
            Kind::Index => self.index(parameter),
            Kind::State | Kind::SmallState => self.state(parameter),
            Kind::Callback(interface) => self.callback(name, interface),
            Kind::Int if self.is_string_room(parameter) => format!("&c_{name}"),
            _ if direction == Direction::In && length.is_none() => format!("*{name}"),
            _ => name.to_owned(),
        }
    }

    fn section(&mut self, parameters: &[Parameter]) -> String {
        let Parameter {
            name, direction, ..
        } = parameters[0];
        let function = self.routine.function;
        if function.chapter == "Collectives" {
            let written = i32::from(direction != Direction::In);
            return format!("ht_staged_section(&call, {name}, {written})");
        }
        if function.name == "MPI_Get_address" {
            return format!("ht_buffer({name}->base_addr)");
        }
        self.may_refuse = true;
        let (describe, rest) = match self.routine.is_partitioned() {
            true => (
                format!("ht_partitioned_section(&call, {name}, *partitions"),
                &parameters[2..],
            ),
            false => (format!("ht_typed_section(&call, {name}"), &parameters[1..]),
        };
        if let [count, datatype, ..] = rest
            && matches!(count.kind, Kind::Int | Kind::Count)
            && datatype.kind == Kind::Handle(Handle::Datatype)
        {
            let (count, datatype) = (count.name, datatype.name);
            self.before.push(format!(
                "ht_data c_{name} = {describe}, *{count}, *{datatype});"
            ));
            self.replaced.insert(count, format!("c_{name}.count"));
            self.replaced.insert(datatype, format!("c_{name}.datatype"));
            return format!("c_{name}.address");
        }
        let address = match self.routine.parameter("datatype") {
            Some(_) => format!("ht_single_item(&call, {name}, *datatype)"),
            None => format!("ht_contiguous_section(&call, {name})"),
        };
        self.before.push(format!("void *c_{name} = {address};"));
        format!("c_{name}")
    }

    /// Reports an unusable section to the error handler of the object that the call is about.
    fn refusal(&self) -> String {
        let owners = [
            ("comm", "Comm"),
            ("win", "Win"),
            ("fh", "File"),
            ("session", "Session"),
        ];
        let (class, object) = match owners
            .iter()
            .find(|(name, _)| self.routine.parameter(name).is_some())
        {
            Some(&(name, class)) => (class, format!("PMPI_{class}_fromint(*{name})")),
            None => ("Comm", "MPI_COMM_SELF".to_owned()),
        };
        let code = format!(
            "ht_refusal_code(&call, \"{}\")",
            self.routine.generic_name()
        );
        format!("(PMPI_{class}_call_errhandler({object}, {code}), call.refusal_code)")
    }

    fn handle(&mut self, parameter: &Parameter, handle: Handle) -> String {
        let (name, stem) = (parameter.name, handle.function_prefix());
        let value = match parameter.direction {
            Direction::Out => null(handle),
            _ => from_fortran(handle, &format!("*{name}")),
        };
        self.before
            .push(format!("MPI_{} c_{name} = {value};", handle.name()));
        if parameter.direction != Direction::In {
            self.after
                .push(format!("*{name} = PMPI_{stem}_toint(c_{name});"));
        }
        let in_c = self
            .routine
            .parameter(name)
            .map(|parameter| parameter.direction);
        format!(
            "{}c_{name}",
            if in_c == Some(Direction::In) { "" } else { "&" }
        )
    }

    fn handles(&mut self, parameter: &Parameter, handle: Handle) -> String {
        let (name, stem) = (parameter.name, handle.function_prefix());
        let neighbours = self.routine.function.name.contains("eighbor");
        let length = match (parameter.length, name) {
            (Some(Length::Parameter(length)), _) => format!("*{length}"),
            (_, "sendtypes") if neighbours => "ht_neighbours(*comm, 1)".to_owned(),
            (_, _) if neighbours => "ht_neighbours(*comm, 0)".to_owned(),
            (_, "sendtypes") => {
                let address = if self.routine.takes_descriptors() {
                    "sendbuf->base_addr"
                } else {
                    "sendbuf"
                };
                format!("ht_buffer({address}) == MPI_IN_PLACE ? 0 : ht_peers(*comm)")
            }
            _ => "ht_peers(*comm)".to_owned(),
        };
        let each = format!("for (MPI_Count i = 0; i < n_{name}; i++)");
        let value = match parameter.direction {
            Direction::Out => null(handle),
            _ => from_fortran(handle, &format!("{name}[i]")),
        };
        let allocate = if self.routine.creates_request() {
            "ht_lasting"
        } else {
            "ht_temporary"
        };
        self.before.extend([
            format!("MPI_Count n_{name} = {length};"),
            format!(
                "MPI_{} *c_{name} = {allocate}(&call, n_{name}, sizeof *c_{name});",
                handle.name()
            ),
            format!("{each} c_{name}[i] = {value};"),
        ]);
        if parameter.direction != Direction::In {
            self.after.push(format!(
                "{each} {name}[i] = PMPI_{stem}_toint(c_{name}[i]);"
            ));
        }
        format!("c_{name}")
    }

    /// Whether it gives a string's room and receives the room needed: C counts one more for both.
    fn is_string_room(&self, parameter: &Parameter) -> bool {
        let sizes_a_string = |other: &Parameter| {
            other.kind == Kind::String && other.length == Some(Length::Parameter(parameter.name))
        };
        parameter.direction == Direction::InOut
            && self.routine.function.parameters.iter().any(sizes_a_string)
    }

    fn string(&mut self, parameter: &Parameter) -> String {
        let name = parameter.name;
        let mut found = "outcome == MPI_SUCCESS".to_owned();
        found += self.routine.parameter("flag").map_or("", |_| " && *flag");
        let room = match parameter.length {
            Some(Length::Constant(room)) => room.to_owned(),
            Some(Length::Parameter(room)) => format!("*{room}"),
            _ => {
                let chapter = self.routine.function.chapter;
                let strip = i32::from(["Info objects", "Dynamic processes"].contains(&chapter));
                return format!("ht_c_string(&call, {name}, {name}_length, {strip})");
            }
        };
        self.before
            .push(format!("char *c_{name} = ht_string_room(&call, {room});"));
        self.after.push(format!(
            "if ({found} && {room} > 0) ht_fortran_string({name}, {name}_length, c_{name});"
        ));
        if let Some(Length::Parameter(room)) = parameter.length
            && self
                .routine
                .parameter(room)
                .is_some_and(|room| self.is_string_room(room))
        {
            self.before.push(format!(
                "int c_{room} = *{room} + (*{room} > 0 && *{room} < INT_MAX);"
            ));
            self.after
                .push(format!("if ({found}) *{room} = c_{room} - 1;"));
        }
        format!("c_{name}")
    }

    fn index(&mut self, parameter: &Parameter) -> String {
        let name = parameter.name;
        if parameter.length.is_some() {
            self.before.push("*outcount = 0;".to_owned());
            self.after
                .push(format!("for (int i = 0; i < *outcount; i++) {name}[i]++;"));
        } else {
            self.before.push(format!("*{name} = MPI_UNDEFINED;"));
            self.after
                .push(format!("if (*{name} != MPI_UNDEFINED) ++*{name};"));
        }
        name.to_owned()
    }

    fn state(&mut self, parameter: &Parameter) -> String {
        let name = parameter.name;
        let parameters = self.routine.function.parameters.iter();
        let mut names = parameters.clone().map(|other| other.name);
        let key = names.find(|name| name.ends_with("keyval"));
        if name == "extra_state" {
            let callbacks = parameters.filter(|other| matches!(other.kind, Kind::Callback(_)));
            let callbacks: Vec<_> = callbacks.map(|callback| callback.name).collect();
            let variable = if self.routine.keeps_state_variable() {
                name
            } else {
                "NULL"
            };
            self.before.push(format!(
                "void *closure = ht_closure_of(*{name}, {variable}, (ht_procedure *[3]){{{}}});",
                callbacks.join(", ")
            ));
            let key = key.unwrap_or("NULL");
            self.after
                .push(format!("ht_settle_closure(closure, outcome, {key});"));
            return "closure".to_owned();
        }
        let owner = self.routine.function.parameters[0].name;
        let attribute = format!("c_{owner}, *{}", key.expect("an attribute has a key"));
        if parameter.direction == Direction::Out {
            self.before.push(format!("void *c_{name} = NULL;"));
            self.after.push(format!(
                "if (outcome == MPI_SUCCESS && *flag) *{name} = ht_attribute({attribute}, c_{name});"
            ));
            format!("&c_{name}")
        } else {
            self.after.push(format!(
                "if (outcome == MPI_SUCCESS) ht_mark_integer({attribute});"
            ));
            format!("(void *)(MPI_Aint)*{name}")
        }
    }

    fn callback(&self, name: &str, interface: &str) -> String {
        let adapter = format!(
            "ht_{name}{}",
            if self.routine.function.large {
                "_c"
            } else {
                ""
            }
        );
        if self.routine.parameter("extra_state").is_none() {
            // Operations and error handlers take all by address. HT's handles are small numbers,
            // so on a little-endian machine a handle's address is also that of its Fortran form.
            format!("(MPI_{interface} *){name}")
        } else if name.ends_with("conversion_fn") {
            format!("ht_converts({name}) ? {adapter} : NULL")
        } else if name.contains("copy") {
            // C's own keeps an attribute that C set an address.
            format!("ht_duplicates({name}) ? (MPI_{interface} *)MPI_DUP_FN : {adapter}")
        } else {
            adapter
        }
    }
}

fn from_fortran(handle: Handle, integer: &str) -> String {
    match handle {
        Handle::Datatype => format!("ht_datatype({integer})"),
        _ => format!("PMPI_{}_fromint({integer})", handle.name()),
    }
}

fn null(handle: Handle) -> String {
    format!("MPI_{}_NULL", handle.name().to_uppercase())
}

/// Everything comes by address. gfortran adds the lengths of strings at the end.
fn signature(routine: &Routine) -> String {
    let arguments = routine.arguments();
    let declare = |argument: &Parameter| match argument.kind {
        Kind::Buffer if routine.takes_descriptors() => format!("CFI_cdesc_t *{}", argument.name),
        kind => format!("{} *{}", element_type(kind), argument.name),
    };
    let mut list: Vec<_> = arguments.iter().map(declare).collect();
    list.extend(routine.has_ierror().then(|| "int *ierror".to_owned()));
    for argument in arguments
        .iter()
        .filter(|argument| element_type(argument.kind) == "char")
    {
        list.push(format!(
            "size_t {}_length __attribute__((unused))",
            argument.name
        ));
    }
    if list.is_empty() {
        "void".to_owned()
    } else {
        list.join(", ")
    }
}

fn element_type(kind: Kind) -> &'static str {
    match kind {
        Kind::Aint | Kind::State => "MPI_Aint",
        Kind::Offset => "MPI_Offset",
        Kind::Count => "MPI_Count",
        Kind::Double => "double",
        Kind::Buffer | Kind::Pointer => "void",
        Kind::String | Kind::Strings | Kind::StringLists => "char",
        Kind::Callback(_) => "ht_procedure",
        _ => "int",
    }
}
