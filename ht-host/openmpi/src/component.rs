//! The transport component: what Open MPI calls before there is a module.

use std::error::Error;
use std::ffi::c_int;
use std::ptr::null_mut;

use zerocopy::IntoBytes;

use crate::module::MODULE;
use crate::node::{NODE, Node};
use crate::opal::{self, Btl, BtlComponent, Component, SUCCESS};
use crate::{one_sided, parameters, window_module};

#[unsafe(export_name = "mca_btl_ht_component")]
static mut COMPONENT: BtlComponent = BtlComponent {
    base: Component {
        register: Some(register),
        open: Some(open),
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
    if let Err(cause) = opal::check_build() {
        opal::say(format_args!("not in use: {cause}"));
        return opal::NOT_AVAILABLE;
    }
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

fn start() -> Result<(), Box<dyn Error>> {
    // Open MPI 5 starts again for a session that follows the end of all others.
    let node = match NODE.get() {
        Some(node) => node,
        None => {
            let btl = &raw mut MODULE;
            // SAFETY: Open MPI has set the parameters, and writes to the module no more.
            let node = Node::join(btl, &parameters::options(unsafe { &*btl })?)?;
            NODE.get_or_init(|| node)
        }
    };
    let card = node.card.as_bytes();
    // SAFETY: Open MPI copies the card.
    match unsafe { opal::ht_opal_publish(base(), card.as_ptr(), card.len()) } {
        SUCCESS => Ok(()),
        code => Err(format!("cannot tell the other ranks of this one (error {code})").into()),
    }
}

extern "C" fn init(count: &mut c_int, _: bool, _: bool) -> *mut Btl {
    *count = 0;
    if let Err(error) = start() {
        opal::say(format_args!("not in use: {error}"));
        return null_mut();
    }
    // SAFETY: Open MPI gets the modules only from here.
    let for_windows = unsafe {
        opal::ht_opal_complete(&raw mut MODULE, one_sided::flush);
        opal::WINDOWS_NEED_SELF.then(|| window_module::start())
    };
    // Open MPI frees the list.
    let list = opal::calloc(1, size_of::<[Btl; 2]>()).cast::<[Btl; 2]>();
    // SAFETY: the block is null or new.
    if let Some(list) = unsafe { list.as_mut() } {
        *list = [&raw mut MODULE, for_windows.unwrap_or_default()];
        *count = 1 + c_int::from(for_windows.is_some());
    }
    list.cast()
}

extern "C" fn progress() -> c_int {
    NODE.get().map_or(0, Node::progress)
}
