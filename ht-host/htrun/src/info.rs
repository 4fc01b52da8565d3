//! `htrun --info`.

use std::io::Write;

use ht_host::Options;

pub fn print(options: &Options, ranks: usize) -> ht_host::Result<()> {
    let listings = options.list(ranks)?;
    let single_copy = match ht_host::internal::check_single_copy() {
        Ok(()) => "works".to_owned(),
        Err(reason) => format!("does not work, so large messages are copied twice: {reason}"),
    };
    let mut text = format!(
        "HT {}\nCPUs: {}\nsingle copy: {single_copy}\n\n\
         Settings for -n {ranks} (change one with --set NAME=VALUE or the variable HT_NAME):\n",
        env!("CARGO_PKG_VERSION"),
        ht_host::internal::usable_cpus(),
    );
    let name_width = listings
        .iter()
        .map(|listing| listing.name.len())
        .max()
        .unwrap_or(0);
    let value_width = listings
        .iter()
        .map(|listing| listing.value.len())
        .max()
        .unwrap_or(0);
    for listing in listings {
        text += &format!(
            "  {:name_width$}  {:>value_width$}  {}\n",
            listing.name, listing.value, listing.meaning
        );
    }
    // A reader such as `head` may have had enough.
    std::io::stdout().write_all(text.as_bytes()).ok();
    Ok(())
}
