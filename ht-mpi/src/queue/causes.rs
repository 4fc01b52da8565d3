//! The texts of a device's errors. An error owns no memory, so each new text is leaked.

#[derive(Default)]
pub struct Causes(heapless::Vec<&'static str, 32>);

impl Causes {
    /// A lasting copy of `cause`, unless the table is full.
    pub fn keep(&mut self, cause: &str) -> Option<&'static str> {
        if !self.0.contains(&cause) && !self.0.is_full() {
            self.0.push(std::string::String::from(cause).leak()).ok()?;
        }
        self.0.iter().copied().find(|known| *known == cause)
    }
}
