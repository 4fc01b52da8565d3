//! The transport component: what Open MPI calls before there is a module.

use std::error::Error;
use std::ffi::c_int;
use std::ptr::null_mut;

use zerocopy::IntoBytes;

use crate::module::MODULE;
use crate::node::{NODE, Node};
use crate::opal::{self, Btl, BtlComponent, Component, SUCCESS};
use crate::parameters;

#[unsafe(export_name = "mca_btl_ht_component")]
static mut COMPONENT: BtlComponent = BtlComponent {
    base: Component {
        register: Some(register),
        open: Some(open),
        close: Some(close),
        ..Component::BTL
    },
    data: [0; _],
    init,
    progress: Some(progress),
};

fn base() -> *mut Component {
    (&raw mut COMPONENT).cast()
}

unsafe extern "C" fn register() -> c_int {
    // SAFETY: Open MPI is registering this component, and the module is static.
    unsafe {
        MODULE.component = &raw mut COMPONENT;
        parameters::register(base());
        opal::mca_btl_base_param_register(base(), &raw mut MODULE)
    }
}

/// `ompi_info` opens components too, so the work waits for `init`.
extern "C" fn open() -> c_int {
    SUCCESS
}

extern "C" fn close() -> c_int {
    if let Some(node) = NODE.get() {
        node.leave();
    }
    SUCCESS
}

fn start() -> Result<(), Box<dyn Error>> {
    let btl = &raw mut MODULE;
    // SAFETY: Open MPI has set the parameters, and writes to the module no more.
    let options = parameters::options(unsafe { &*btl })?;
    let node = Node::join(btl, &options)?;
    let card = node.card.as_bytes();
    // SAFETY: Open MPI copies the card.
    match unsafe { opal::ht_opal_publish(base(), card.as_ptr(), card.len()) } {
        SUCCESS => Ok(NODE.set(node).map_err(|_| "it was started twice")?),
        code => Err(format!("cannot tell the other ranks of this one (error {code})").into()),
    }
}

extern "C" fn init(count: &mut c_int, _: bool, _: bool) -> *mut Btl {
    *count = 0;
    if let Err(error) = start() {
        opal::say(format_args!("not in use: {error}"));
        return null_mut();
    }
    // Open MPI frees the list.
    let list = opal::calloc(1, size_of::<Btl>()).cast::<Btl>();
    // SAFETY: the block is null or new.
    if let Some(first) = unsafe { list.as_mut() } {
        (*first, *count) = (&raw mut MODULE, 1);
    }
    list
}

extern "C" fn progress() -> c_int {
    NODE.get().map_or(0, Node::progress)
}
