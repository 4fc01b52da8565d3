//! The suite `calls`, which is generated from a table in `tests/bench/rows.toml`.

use serde::Deserialize;

use super::rows::Row;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calls {
    sizes: Vec<String>,
    crowded_sizes: Vec<String>,
    target: f64,
    families: Vec<Family>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Family {
    kernels: Vec<String>,
    /// In each, `*` stands for the kernel.
    forms: Option<Vec<String>>,
    sizes: Option<Vec<String>>,
}

/// A row's place in the suite.
#[derive(Clone)]
pub struct Call {
    pub kernel: String,
    pub line: usize,
    /// Its ranks, whether it touches its buffers, and its size.
    pub case: [String; 3],
    pub column: usize,
    pub mean_target: f64,
}

impl Calls {
    /// Each kernel in each form, with the sizes of its own if it has any.
    fn kernels(&self) -> Vec<(String, Option<&Vec<String>>)> {
        let mut kernels = Vec::new();
        for family in &self.families {
            let forms = family.forms.clone().unwrap_or(vec!["*".to_owned()]);
            for kernel in &family.kernels {
                let named = |form: &String| (form.replace('*', kernel), family.sizes.as_ref());
                kernels.extend(forms.iter().map(named));
            }
        }
        kernels
    }

    pub fn rows(&self) -> Vec<Row> {
        let shapes = [
            ("", 2, None, &self.sizes),
            ("crowded_", 8, Some(2), &self.crowded_sizes),
        ];
        let (mut rows, mut first_column) = (Vec::new(), 0);
        for (shape, ranks, cores, usual_sizes) in shapes {
            for touch in ["", "touched_"] {
                for (line, (kernel, own_sizes)) in self.kernels().into_iter().enumerate() {
                    for (index, size) in own_sizes.unwrap_or(usual_sizes).iter().enumerate() {
                        if size == "0B" && !touch.is_empty() {
                            continue;
                        }
                        let touched = touch.trim_end_matches('_').to_owned();
                        rows.push(Row {
                            name: format!("{shape}{touch}{kernel}_{size}"),
                            kernel: Some(format!("{touch}{kernel}_{size}")),
                            target: Some(1.0),
                            ranks,
                            cores,
                            call: Some(Call {
                                kernel: kernel.clone(),
                                line,
                                case: [
                                    format!("{ranks} ranks"),
                                    touched,
                                    usual_sizes[index].clone(),
                                ],
                                column: first_column + index,
                                mean_target: self.target,
                            }),
                            ..Row::default()
                        });
                    }
                }
                first_column += usual_sizes.len();
            }
        }
        rows
    }
}
