//! What the table says, as types.

/// The functions, callback types and constants, in the table's order.
#[derive(Debug)]
pub struct Api {
    /// A large-count form is a function of its own, right after its base form.
    pub functions: Vec<Function>,
    /// The types of users' functions.
    pub callbacks: Vec<Function>,
    pub constants: Vec<Constant>,
}

impl Api {
    /// The function with this full name.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }
}

/// A function, or the type of a callback.
#[derive(Clone, Debug)]
pub struct Function {
    /// In full: `MPI_Send`, `MPI_Send_c`.
    pub name: String,
    pub chapter: &'static str,
    pub parameters: Vec<Parameter>,
    /// What it returns in place of an error code.
    pub returns: Option<Kind>,
    /// Whether it is the `_c` form of [`Self::base_name`].
    pub large: bool,
    /// Whether it may be called before `MPI_Init` and after `MPI_Finalize`.
    pub anytime: bool,
    /// Whether the standard gives it no Fortran binding.
    pub c_only: bool,
    pub deprecated: bool,
    pub variadic: bool,
}

impl Function {
    /// The name without `_c`.
    pub fn base_name(&self) -> &str {
        &self.name[..self.name.len() - if self.large { "_c".len() } else { 0 }]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The standard's name, which Fortran programs may use as a keyword.
    pub name: &'static str,
    pub kind: Kind,
    pub direction: Direction,
    /// Present for an array, and for a string that is written.
    pub length: Option<Length>,
}

impl Parameter {
    /// Whether C passes it by address even when it is only read.
    pub fn is_indirect(&self) -> bool {
        self.length.is_some() || matches!(self.kind, Kind::Buffer | Kind::Status | Kind::String)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    InOut,
}

/// How many elements an array has, or how much room a string has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// The value of another parameter.
    Parameter(&'static str),
    /// A constant, named in full. For a string it counts C's terminating zero.
    Constant(&'static str),
    /// It follows from something else, such as the size of the communicator.
    Implied,
}

/// What a parameter or constant is. The table spells plain kinds in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Int,
    /// An `int` in C, a `LOGICAL` in Fortran.
    Bool,
    /// A position in an array: from 0 in C, from 1 in Fortran, or `MPI_UNDEFINED`.
    Index,
    /// An `int` in an array that may be `MPI_UNWEIGHTED` or `MPI_WEIGHTS_EMPTY`.
    Weight,
    /// Three `int`s: first, last and stride.
    Range,
    Aint,
    Offset,
    Count,
    Double,
    Void,
    /// The user's data, of any type.
    Buffer,
    /// An address that the call hands back: `void *` in C, though it points to a pointer.
    Pointer,
    /// The user's own value: `void *` in C, an address-sized integer in Fortran.
    State,
    /// As `State`, but a default `INTEGER` in Fortran.
    SmallState,
    Status,
    String,
    /// An array of strings.
    Strings,
    /// An array of arrays of strings.
    StringLists,
    /// The address of `main`'s `argc`. Fortran has no such parameter.
    MainArgc,
    /// The address of `main`'s `argv`. Fortran has no such parameter.
    MainArgv,
    Handle(Handle),
    /// One of [`Api::callbacks`], named without `MPI_`.
    Callback(&'static str),
    /// A handle of the tool interface, named without `MPI_`.
    ToolHandle(&'static str),
    /// An enumeration of the tool interface, named without `MPI_`.
    ToolEnum(&'static str),
}

/// The kinds of opaque object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handle {
    Comm,
    Datatype,
    Errhandler,
    File,
    Group,
    Info,
    Message,
    Op,
    Request,
    Session,
    Win,
}

impl Handle {
    pub const ALL: [Self; 11] = [
        Self::Comm,
        Self::Datatype,
        Self::Errhandler,
        Self::File,
        Self::Group,
        Self::Info,
        Self::Message,
        Self::Op,
        Self::Request,
        Self::Session,
        Self::Win,
    ];

    /// Its type's name without `MPI_`.
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// How its functions' names go on after `MPI_`: `Type` for `MPI_Datatype`.
    pub fn function_prefix(self) -> String {
        match self {
            Self::Datatype => "Type".to_owned(),
            _ => self.name(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Constant {
    /// In full: `MPI_COMM_WORLD`.
    pub name: String,
    pub kind: Kind,
    /// Whether it is an address that stands for an array of `kind`, as `MPI_UNWEIGHTED` is.
    pub array: bool,
    /// For a handle, also what its `toint` function gives.
    pub value: i64,
}
