//! What was measured, and the ratios that follow from it. A failed run leaves a hole in every figure that depends on it.

/// One run, or the median of several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub milliseconds: f64,
    /// Peak resident memory.
    pub megabytes: f64,
}

impl Measurement {
    /// The median of each figure. There must be a sample.
    pub fn median(samples: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> f64| {
            let mut values: Vec<_> = samples.iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
        };
        Self { milliseconds: median(|it| it.milliseconds), megabytes: median(|it| it.megabytes) }
    }
}

/// One benchmark, with a cell for each engine.
pub struct Row {
    pub name: String,
    pub cells: Vec<Option<Measurement>>,
}

impl Row {
    /// How many times faster the engine `subject` was than the fastest of `others`.
    pub fn ratio(&self, subject: usize, others: &[usize]) -> Option<f64> {
        let time = |engine: usize| self.cells[engine].map(|cell| cell.milliseconds);
        Some(others.iter().try_fold(f64::INFINITY, |best, &other| Some(best.min(time(other)?)))? / time(subject)?)
    }
}

/// The rows of one suite.
pub struct SuiteResults {
    pub name: &'static str,
    pub rows: Vec<Row>,
}

impl SuiteResults {
    /// The geometric mean of [`Row::ratio`].
    pub fn mean_ratio(&self, subject: usize, others: &[usize]) -> Option<f64> {
        let sum: Option<f64> = self.rows.iter().map(|row| row.ratio(subject, others).map(f64::ln)).sum();
        Some((sum? / self.rows.len() as f64).exp())
    }
}

/// Three significant digits, or all that come before the point.
pub fn rounded(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(times: &[Option<f64>]) -> Row {
        let cells = times.iter().map(|time| time.map(|milliseconds| Measurement { milliseconds, megabytes: 1.0 }));
        Row { name: String::new(), cells: cells.collect() }
    }

    #[test]
    fn the_median_of_an_even_count_lies_between_the_middle_two() {
        let samples = [9.0, 1.0, 2.0, 4.0].map(|it| Measurement { milliseconds: it, megabytes: 10.0 - it });
        assert_eq!(Measurement::median(&samples), Measurement { milliseconds: 3.0, megabytes: 7.0 });
        assert_eq!(Measurement::median(&samples[..3]).milliseconds, 2.0);
    }

    #[test]
    fn the_mean_is_geometric_and_takes_the_faster_peer_of_each_row() {
        let rows = vec![row(&[Some(2.0), Some(50.0), Some(1.0)]), row(&[Some(90.0), Some(8.0), Some(1.0)])];
        assert_eq!(SuiteResults { name: "", rows }.mean_ratio(2, &[0, 1]).map(rounded).as_deref(), Some("4.00"));
    }

    #[test]
    fn a_failed_run_leaves_no_mean() {
        let rows = vec![row(&[Some(2.0), Some(1.0)]), row(&[Some(2.0), None])];
        assert_eq!(SuiteResults { name: "", rows }.mean_ratio(1, &[0]), None);
    }
}
