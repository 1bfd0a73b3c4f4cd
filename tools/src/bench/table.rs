//! A suite's results as a Markdown table, padded so that it also reads well on a terminal.

use super::results::{SuiteResults, rounded};
use crate::engine::{Engine, Role};

/// A column of ratios: one engine against the fastest of some others.
struct Comparison {
    heading: String,
    subject: usize,
    others: Vec<usize>,
}

fn comparisons(engines: &[Engine]) -> Vec<Comparison> {
    let with = |wanted: fn(Role) -> bool| (0..engines.len()).filter(move |&index| wanted(engines[index].role));
    let mut columns = Vec::new();
    for subject in with(|role| role == Role::Subject) {
        for other in with(|role| role.is_peer() || matches!(role, Role::Baseline | Role::OtherVersion)) {
            columns.push(Comparison { heading: format!("× {}", engines[other].name), subject, others: vec![other] });
        }
        let peers: Vec<_> = with(Role::is_peer).collect();
        if peers.len() > 1 {
            columns.push(Comparison { heading: "× better peer".to_owned(), subject, others: peers });
        }
    }
    for (subject, lua) in with(|role| role == Role::Interpreter).zip(with(|role| role == Role::Lua)) {
        let heading = format!("{} × {}", engines[subject].name, engines[lua].name);
        columns.push(Comparison { heading, subject, others: vec![lua] });
    }
    columns
}

/// Times, then ratios, then peak memory in the order of the times.
pub fn markdown(results: &SuiteResults, engines: &[Engine]) -> String {
    let comparisons = comparisons(engines);
    let figure = |value: Option<f64>| value.map_or("failed".to_owned(), rounded);

    let mut heading = vec![results.name.to_owned()];
    heading.extend(engines.iter().map(|engine| format!("{}, ms", engine.name)));
    heading.extend(comparisons.iter().map(|column| column.heading.clone()));
    heading.push("Peak MB".to_owned());
    let mut lines = vec![heading];
    for row in &results.rows {
        let mut line = vec![row.name.clone()];
        line.extend(row.cells.iter().map(|cell| figure(cell.map(|cell| cell.milliseconds))));
        line.extend(comparisons.iter().map(|column| figure(row.ratio(column.subject, &column.others))));
        let memory = row.cells.iter().map(|cell| cell.map_or("-".to_owned(), |cell| format!("{:.1}", cell.megabytes)));
        line.push(memory.collect::<Vec<_>>().join(" / "));
        lines.push(line);
    }
    if results.rows.len() > 1 && !comparisons.is_empty() {
        let mut line = vec![String::new(); 1 + engines.len()];
        line[0] = "**geometric mean**".to_owned();
        line.extend(comparisons.iter().map(|it| format!("**{}**", figure(results.mean_ratio(it.subject, &it.others)))));
        line.push(String::new());
        lines.push(line);
    }
    lay_out(&lines)
}

/// The first line is the heading. The first column is aligned left, and the others right.
fn lay_out(lines: &[Vec<String>]) -> String {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    let mut text = String::new();
    for (number, line) in lines.iter().enumerate() {
        text += &format!("| {:<1$} |", line[0], widths[0]);
        text.extend(line.iter().zip(&widths).skip(1).map(|(cell, &width)| format!(" {cell:>width$} |")));
        if number == 0 {
            text += &format!("\n|{}|", "-".repeat(widths[0] + 2));
            text.extend(widths[1..].iter().map(|width| format!("{}:|", "-".repeat(width + 1))));
        }
        text.push('\n');
    }
    text
}
