//! The figures of one contender for one row, and which of them may be compared.

/// Costs of a cache line that are within this factor count as the same.
const ALIKE: f64 = 1.6;

/// One round's result.
#[derive(Clone, Copy)]
pub struct Figure {
    pub value: f64,
    /// What a cache line cost before and after it, in microseconds, or 0 if that is not known.
    pub lines: [f64; 2],
    pub round: u32,
}

impl Figure {
    fn was_taken_at(self, line: f64) -> bool {
        (self.lines.iter()).all(|cost| (line / ALIKE..=line * ALIKE).contains(cost))
    }
}

#[derive(Clone)]
pub enum Cell {
    /// None if the contender does not run the row.
    Figures(Vec<Figure>),
    Unsupported,
    Failed,
}

impl Cell {
    pub fn add(&mut self, figure: Figure) {
        if let Self::Figures(figures) = self {
            figures.push(figure);
        }
    }

    fn figures(&self) -> &[Figure] {
        match self {
            Self::Figures(figures) => figures,
            _ => &[],
        }
    }

    /// Drops the figures that were taken while a cache line cost something else.
    pub fn keep_at(&mut self, line: f64) {
        if let Self::Figures(figures) = self {
            figures.retain(|figure| figure.was_taken_at(line) || figure.lines == [0.0; 2]);
        }
    }

    pub fn median(&self) -> Option<f64> {
        median(self.figures().iter().map(|figure| figure.value))
    }

    /// The median of its figures over those of `other` from the same round. If they share no
    /// round, its median over the other's.
    pub fn ratio_to(&self, other: &Self) -> Option<f64> {
        let ratio = |ours: &Figure| {
            let theirs = other.figures().iter().find(|it| it.round == ours.round)?;
            Some(ours.value / theirs.value)
        };
        median(self.figures().iter().filter_map(ratio))
            .or_else(|| Some(self.median()? / other.median()?))
    }

    /// Half the range of the rounds, as a fraction of their median.
    pub fn spread(&self) -> Option<f64> {
        let values = || self.figures().iter().map(|figure| figure.value);
        let range = values().reduce(f64::max)? - values().reduce(f64::min)?;
        (values().len() > 1).then_some(range / 2.0 / self.median()?)
    }
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some((upper + values[(values.len() - 1) / 2]) / 2.0)
}

/// The cost of a cache line at which the cell with the fewest figures has the most, if they have
/// one in common. The figures' values play no part.
pub fn commonest_line(cells: &[&Cell]) -> Option<f64> {
    let measured =
        || (cells.iter().map(|cell| cell.figures())).filter(|figures| !figures.is_empty());
    let support = |line: f64| {
        let taken = |figures: &[Figure]| figures.iter().filter(|it| it.was_taken_at(line)).count();
        let counts = measured().map(taken);
        (counts.clone().min().unwrap_or(0), counts.sum::<usize>())
    };
    (measured().flatten().map(|figure| figure.lines[1]))
        .filter(|&line| line > 0.0 && support(line).0 > 0)
        .max_by_key(|&line| support(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cell(figures: &[(f64, [f64; 2])]) -> Cell {
        let mut cell = Cell::Figures(Vec::new());
        for (round, &(value, lines)) in (1..).zip(figures) {
            cell.add(Figure {
                value,
                lines,
                round,
            });
        }
        cell
    }

    #[test]
    fn median_and_spread() {
        let of = |values: &[f64]| {
            let cell = cell(&Vec::from_iter(values.iter().map(|&it| (it, [0.0; 2]))));
            assert_eq!(commonest_line(&[&cell]), None);
            (cell.median(), cell.spread())
        };
        assert_eq!(of(&[]), (None, None));
        assert_eq!(of(&[9.0]), (Some(9.0), None));
        assert_eq!(of(&[9.0, 1.0, 5.0, 3.0]), (Some(4.0), Some(1.0)));
    }

    #[test]
    fn a_ratio_compares_the_figures_of_one_round() {
        let of = |values: [f64; 3]| cell(&values.map(|value| (value, [0.0; 2])));
        // The machine slowed down in the middle of the second round.
        let (ours, theirs) = (of([1.0, 3.0, 3.0]), of([2.0, 2.0, 6.0]));
        assert_eq!(ours.ratio_to(&theirs), Some(0.5));
        assert_eq!(ours.ratio_to(&Cell::Failed), None);
    }

    #[test]
    fn only_figures_from_alike_cores_are_compared() {
        let (near, far, moved) = ([0.05; 2], [0.2; 2], [0.05, 0.2]);
        let mut ours = cell(&[(1.0, near), (1.0, near), (3.0, far), (2.0, moved)]);
        let theirs = cell(&[(5.0, far), (6.0, far)]);
        assert_eq!(commonest_line(&[&ours, &theirs, &Cell::Failed]), Some(0.2));
        assert_eq!(commonest_line(&[&cell(&[(1.0, near)]), &theirs]), None);
        ours.keep_at(0.2);
        assert_eq!(ours.median(), Some(3.0));
    }
}
