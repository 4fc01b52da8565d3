//! Without a heap, the texts of a device's errors are not kept.

#[derive(Default)]
pub struct Causes {}

impl Causes {
    pub fn keep(&mut self, _: &str) -> Option<&'static str> {
        None
    }
}
