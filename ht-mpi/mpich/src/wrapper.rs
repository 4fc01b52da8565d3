//! Writes the function that converts one call.

use ht_mpi_api::{Direction, Function, Kind, Length, Parameter};

use crate::signature::{c_signature, shape_of};

/// The statements before and after the call, and its arguments.
#[derive(Default)]
struct Body {
    before: Vec<String>,
    arguments: Vec<String>,
    after: Vec<String>,
}

/// How one value is converted: its type in the standard ABI, and the prefix of its `_in` and `_out`.
struct Conversion {
    standard_type: String,
    domain: String,
}

impl Conversion {
    /// What a result holds until the call sets it.
    fn unset(&self) -> String {
        format!("({})UNSET", self.standard_type)
    }
}

pub fn definition(function: &Function, name: &str) -> String {
    let (signature, function) = (c_signature(function, name), shape_of(function));
    let mut body = Body::default();
    body.count_types(function);
    for parameter in &function.parameters {
        body.add(function, parameter);
    }
    body.add_special_cases(function);
    let call = format!("P{}({})", function.name, body.arguments.join(", "));
    let mut lines = body.before;
    if function.returns.is_some() {
        lines.push(format!("return {call};"));
    } else {
        lines.push(format!("int code = {call};"));
        lines.extend(body.after);
        lines.push("return code_out(code);".to_owned());
    }
    format!("\n{signature} {{\n    {}\n}}\n", lines.join("\n    "))
}

/// The domain of an integer, which the standard's name for it tells.
fn domain_of(function: &Function, parameter: &Parameter) -> Option<&'static str> {
    Some(match parameter.name {
        "dest" | "source" | "root" | "target_rank" | "rank_source" | "rank_dest" => "rank",
        "ranks1" | "ranks2" => "rank",
        "sources" | "destinations" if function.name != "MPI_Dist_graph_create" => "rank",
        "rank" if function.name.starts_with("MPI_Win_") => "rank",
        "tag" | "sendtag" | "recvtag" => "tag",
        "array_of_errcodes" => "code",
        "errorcode" | "errorclass" | "error" if function.name != "MPI_Abort" => "code",
        "required" | "provided" => "thread_level",
        "amode" => "amode_bits",
        "assert" => "assert_bits",
        "array_of_distribs" => "distribution",
        "array_of_dargs" => "darg",
        "result" => "comparison",
        "status" => "topology",
        name if name.ends_with("keyval") => "keyval",
        name @ ("whence" | "order" | "combiner" | "typeclass" | "split_type" | "lock_type") => name,
        name @ ("verbosity" | "bind" | "scope" | "var_class") => name,
        _ => return None,
    })
}

fn conversion(function: &Function, parameter: &Parameter) -> Option<Conversion> {
    let (standard_type, domain) = match parameter.kind {
        Kind::Int => ("int".to_owned(), domain_of(function, parameter)?.to_owned()),
        Kind::ToolEnum(name) => (format!("MPI_{name}"), name.to_lowercase()),
        Kind::Handle(handle) => (format!("MPI_{}", handle.name()), handle.name()),
        _ => return None,
    };
    Some(Conversion {
        standard_type,
        domain,
    })
}

impl Body {
    fn add(&mut self, function: &Function, parameter: &Parameter) {
        let name = parameter.name;
        let argument = match (parameter.kind, conversion(function, parameter)) {
            (_, Some(conversion)) if parameter.length.is_some() => {
                self.array(parameter, &conversion)
            }
            (_, Some(conversion)) => self.value(parameter, &conversion),
            (Kind::Status, _) => self.status(parameter),
            (Kind::String, _) => self.string(parameter),
            (Kind::Buffer, _) if name != "location" => format!("buffer_in({name})"),
            (Kind::Weight, _) => format!("weights_in({name})"),
            (Kind::Offset, _) if function.name == "MPI_File_set_view" => format!("disp_in({name})"),
            _ => name.to_owned(),
        };
        self.arguments.push(argument);
    }

    /// A result is stored only if the call has set it.
    fn value(&mut self, parameter: &Parameter, conversion: &Conversion) -> String {
        let name = parameter.name;
        let (standard_type, domain) = (&conversion.standard_type, &conversion.domain);
        let unset = conversion.unset();
        let first = match parameter.direction {
            Direction::In => return format!("{domain}_in({name})"),
            Direction::Out => unset.clone(),
            Direction::InOut => format!("{name} ? {domain}_in(*{name}) : {unset}"),
        };
        (self.before).push(format!("{standard_type} abi_{name} = {first};"));
        (self.after).push(format!(
            "if (abi_{name} != {unset}) *{name} = {domain}_out(abi_{name});"
        ));
        format!("{name} ? &abi_{name} : NULL")
    }

    fn array(&mut self, parameter: &Parameter, conversion: &Conversion) -> String {
        let name = parameter.name;
        let (standard_type, domain) = (&conversion.standard_type, &conversion.domain);
        let (each, unset) = (for_each(parameter), conversion.unset());
        let first = match parameter.direction {
            Direction::Out => unset.clone(),
            _ => format!("{domain}_in({name}[i])"),
        };
        self.make_room(parameter, standard_type, name);
        self.before.push(format!("{each} abi_{name}[i] = {first};"));
        if parameter.direction != Direction::In {
            self.after.push(format!(
                "{each} if (abi_{name}[i] != {unset}) {name}[i] = {domain}_out(abi_{name}[i]);"
            ));
        }
        format!("abi_{name}")
    }

    fn make_room(&mut self, parameter: &Parameter, standard_type: &str, is_given: &str) {
        let (name, length) = (parameter.name, length_of(parameter));
        self.before.push(format!(
            "ARRAY({standard_type}, abi_{name}, {is_given}, {length});"
        ));
    }

    fn status(&mut self, parameter: &Parameter) -> String {
        let name = parameter.name;
        let prepare = match parameter.direction {
            Direction::Out => "unset_status",
            _ => "status_in",
        };
        if parameter.length.is_some() {
            let each = for_each(parameter);
            self.make_room(parameter, "MPI_Status", &format!("is_status({name})"));
            (self.before).push(format!("{each} {prepare}({name} + i, abi_{name} + i);"));
            (self.after).push(format!("{each} status_out(abi_{name} + i, {name} + i);"));
            return format!("abi_{name}");
        }
        self.before.extend([
            format!("MPI_Status abi_{name};"),
            format!("if (is_status({name})) {prepare}({name}, &abi_{name});"),
        ]);
        if parameter.direction != Direction::In {
            (self.after).push(format!(
                "if (is_status({name})) status_out(&abi_{name}, {name});"
            ));
        }
        format!("is_status({name}) ? &abi_{name} : NULL")
    }

    /// A program has only as much room for a string as MPICH's limit.
    fn string(&mut self, parameter: &Parameter) -> String {
        let name = parameter.name;
        let Some(Length::Constant(limit)) = parameter.length else {
            return name.to_owned();
        };
        let room = limit.replacen("MPI_", "MPICH_", 1);
        self.before.push(format!("char abi_{name}[{limit}];"));
        (self.after).push(format!(
            "if (!code) copy_string(abi_{name}, {name}, {room});"
        ));
        format!("{name} ? abi_{name} : NULL")
    }

    /// An all-to-all with a type for each peer has as many as its communicator says.
    fn count_types(&mut self, function: &Function) {
        if function.parameters.iter().any(|it| it.name == "sendtypes") {
            let is_neighborhood = function.name.contains("eighbor");
            self.before.extend([
                format!("block_counts blocks = count_blocks(Comm_in(comm), {is_neighborhood});"),
                "if (blocks.code) return code_out(blocks.code);".to_owned(),
                "if (buffer_in(sendbuf) == MPI_IN_PLACE) blocks.sendtypes = 0;".to_owned(),
            ]);
        }
    }

    /// Constants that hide in other results, and what a user's operation needs.
    fn add_special_cases(&mut self, function: &Function) {
        let has = |name| function.parameters.iter().find(|it| it.name == name);
        let key = has("keyval").or(has("comm_keyval")).or(has("win_keyval"));
        if let Some(key) = key.filter(|_| has("flag").is_some()) {
            let key = key.name;
            (self.after).push(format!(
                "if (!code && *flag) attribute_out(keyval_in({key}), attribute_val);"
            ));
        }
        if has("array_of_integers").is_some() {
            let convert = "if (!code) contents_out(Datatype_in(datatype), array_of_integers);";
            self.after.push(convert.to_owned());
        }
        if has("buffer_addr").is_some() {
            (self.after).push("if (!code) buffer_out(buffer_addr);".to_owned());
        }
        if has("op").and(has("request")).is_some() {
            self.after.push("if (!code) pin_operation(op);".to_owned());
        }
    }
}

fn length_of(parameter: &Parameter) -> String {
    match (parameter.length, parameter.name) {
        (Some(Length::Parameter(length) | Length::Constant(length)), _) => length.to_owned(),
        (_, "array_of_datatypes") => "num_elements ? *num_elements : 0".to_owned(),
        // Only the root knows how many there are. It is no more than a job has ranks.
        (_, "array_of_errcodes") => "4096".to_owned(),
        (_, name) => format!("blocks.{name}"),
    }
}

fn for_each(parameter: &Parameter) -> String {
    format!("for (size_t i = 0; i < abi_{}_length; i++)", parameter.name)
}
