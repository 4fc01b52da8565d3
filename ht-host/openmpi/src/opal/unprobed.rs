// In place of what probe.c prints, where only the Rust is compiled.
pub const OPAL_VERSION: [c_int; 3] = [0; 3];
pub const BTL_VERSION: [c_int; 3] = [0; 3];
pub const POOL_VERSION: [c_int; 3] = [0; 3];
pub const LIST_ITEM_WORDS: usize = 0;
pub const IS_DEBUG: bool = false;
pub const WINDOWS_NEED_SELF: bool = false;
