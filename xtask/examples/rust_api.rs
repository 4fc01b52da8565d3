//! Lists the public items in a file of rustdoc's JSON, for `cargo xtask surface`. It is an example
//! so that xtask itself need not wait for its dependencies to build.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args_os().nth(1).ok_or("name a JSON file")?;
    let api = public_api::Builder::from_rustdoc_json(json)
        .omit_blanket_impls(true)
        .build()?;
    print!("{api}");
    Ok(())
}
