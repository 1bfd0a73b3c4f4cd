//! A failure as a terminal shows it: the cause, the line of source, and the traceback.

use anstyle::{AnsiColor, Style};

use super::{Failure, escape, excerpt};

const ERROR: Style = AnsiColor::Red.on_default().bold();
const CAUSE: Style = Style::new().bold();
const MARGIN: Style = AnsiColor::Blue.on_default().bold();
const PLACE: Style = AnsiColor::Cyan.on_default();
const ASIDE: Style = Style::new().dimmed();

/// How many characters of a line are shown. Generated code can have very long ones.
const MAX_LINE: usize = 200;

pub fn render(failure: &Failure, has_colour: bool) -> String {
    let paint = |style: Style, text: &str| if has_colour { format!("{style}{text}{style:#}") } else { text.to_owned() };
    let excerpt = excerpt::find(failure);
    let cause = escape::controls(excerpt.as_ref().map_or(&failure.message[..], |excerpt| excerpt.message));
    let mut text = format!("{} {}\n", paint(ERROR, "error:"), paint(CAUSE, &cause));

    if let Some(excerpt) = excerpt {
        let number = excerpt.line.to_string();
        let indent = " ".repeat(number.len());
        let place = paint(PLACE, &format!("{}:{number}", escape::controls(excerpt.chunk.as_bytes())));
        let [arrow, blank, numbered] =
            [format!("{indent}-->"), format!("{indent} |"), format!("{number} |")].map(|it| paint(MARGIN, &it));
        let line = shorten(escape::controls(excerpt.text.trim_ascii()));
        text += &format!("{arrow} {place}\n{blank}\n{numbered} {line}\n{blank}\n");
        if let Some(version) = excerpt::version_that_compiles(failure, &excerpt.chunk) {
            let help = paint(CAUSE, "help:");
            text += &format!("{help} this is the syntax of {version}: run it with '--lua {}'\n", version.number());
        }
    }

    let traceback = failure.traceback().map(|traceback| escape::controls(traceback.to_string().as_bytes()));
    for line in traceback.iter().flat_map(|traceback| traceback.lines()) {
        let line = line.replacen('\t', "    ", 1);
        text += &match line.split_once(": in ").filter(|(place, _)| !place.ends_with("[C]")) {
            Some((place, function)) => format!("{}: in {function}\n", paint(PLACE, place)),
            None => paint(ASIDE, &line) + "\n",
        };
    }
    text
}

fn shorten(mut line: String) -> String {
    if let Some((end, _)) = line.char_indices().nth(MAX_LINE) {
        line.replace_range(end.., " ...");
    }
    line
}
