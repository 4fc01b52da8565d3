//! Firmware has no Fortran binding.

pub fn attribute(_: i32) -> Option<*mut u8> {
    None
}
