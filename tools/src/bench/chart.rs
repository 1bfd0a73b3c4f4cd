//! The results as an SVG bar chart of speeds, on a logarithmic axis that starts each bar at the first engine's speed.

use super::results::{SuiteResults, rounded};
use crate::engine::{Engine, Role};

const WIDTH: f64 = 780.0;
const PLOT_LEFT: f64 = 200.0;
const PLOT_RIGHT: f64 = WIDTH - 50.0;
const PLOT_TOP: f64 = 78.0;
const BAR: f64 = 11.0;

fn colour(role: Role) -> &'static str {
    match role {
        Role::Lua | Role::Baseline => "#8a8f98",
        Role::LuaJit | Role::V8 => "#e69f00",
        Role::Subject => "#2457d6",
        Role::Interpreter | Role::OtherVersion => "#8fb4f5",
    }
}

/// Maps speeds to positions. Its ends are powers of two, given by their exponents.
struct Axis {
    lowest: i32,
    highest: i32,
}

impl Axis {
    fn covering(speeds: impl Iterator<Item = f64>) -> Self {
        speeds.map(f64::log2).filter(|it| it.is_finite()).fold(Self { lowest: 0, highest: 1 }, |axis, exponent| Self {
            lowest: axis.lowest.min(exponent.floor() as i32),
            highest: axis.highest.max(exponent.ceil() as i32),
        })
    }

    fn position(&self, speed: f64) -> f64 {
        let share = (speed.log2() - f64::from(self.lowest)) / f64::from(self.highest - self.lowest);
        PLOT_LEFT + share.clamp(0.0, 1.0) * (PLOT_RIGHT - PLOT_LEFT)
    }
}

/// A picture that grows downwards.
struct Chart<'a> {
    engines: &'a [Engine],
    axis: Axis,
    body: String,
    bottom: f64,
}

impl Chart<'_> {
    fn text(&mut self, x: f64, y: f64, attributes: &str, text: &str) {
        let text = text.replace('&', "&amp;").replace('<', "&lt;");
        self.body += &format!("<text x='{x:.1}' y='{y:.1}' {attributes}>{text}</text>\n");
    }

    fn bar(&mut self, x: f64, y: f64, width: f64, role: Role) {
        let (height, fill) = (BAR - 1.0, colour(role));
        self.body += &format!("<rect x='{x:.1}' y='{y:.1}' width='{width:.1}' height='{height}' fill='{fill}'/>\n");
    }

    fn legend(&mut self) {
        let title = format!("Speed as a multiple of {}'s (more is better)", self.engines[0].name);
        self.text(16.0, 26.0, "font-size='15' font-weight='bold'", &title);
        for (place, engine) in (0..).zip(&self.engines[1..]) {
            let x = 16.0 + 110.0 * f64::from(place);
            self.bar(x, 39.0, 18.0, engine.role);
            self.text(x + 24.0, 48.0, "", &engine.name);
        }
    }

    /// A label, with a bar for each engine but the first.
    fn group(&mut self, label: &str, attributes: &str, speed_of: impl Fn(usize) -> Option<f64>) {
        let middle = self.bottom + BAR * (self.engines.len() - 1) as f64 / 2.0 + 4.0;
        self.text(PLOT_LEFT - 14.0, middle, &format!("text-anchor='end' {attributes}"), label);
        let origin = self.axis.position(1.0);
        for (index, engine) in self.engines.iter().enumerate().skip(1) {
            let speed = speed_of(index);
            let end = speed.map_or(origin, |speed| self.axis.position(speed));
            self.bar(origin.min(end), self.bottom, (end - origin).abs(), engine.role);
            let figure = speed.map_or("failed".to_owned(), rounded);
            self.text(origin.max(end) + 4.0, self.bottom + BAR - 2.5, &format!("font-size='10' {attributes}"), &figure);
            self.bottom += BAR;
        }
        self.bottom += 7.0;
    }

    fn finish(mut self) -> String {
        let (bottom, mut grid) = (self.bottom, String::new());
        for exponent in self.axis.lowest..=self.axis.highest {
            let speed = 2f64.powi(exponent);
            let (x, stroke) = (self.axis.position(speed), if exponent == 0 { "#555" } else { "#e3e5e8" });
            grid += &format!("<path d='M{x:.1} {PLOT_TOP}V{bottom}' stroke='{stroke}'/>\n");
            for y in [PLOT_TOP - 6.0, bottom + 15.0] {
                self.text(x, y, "text-anchor='middle' fill='#555'", &format!("{speed}×"));
            }
        }
        let (height, body) = (bottom + 28.0, self.body);
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' viewBox='0 0 {WIDTH} {height}' \
             font-family='sans-serif' font-size='12' fill='#1c1e21'>\n\
             <rect width='100%' height='100%' fill='white'/>\n{grid}{body}</svg>\n"
        )
    }
}

/// Draws every suite.
pub fn svg(suites: &[SuiteResults], engines: &[Engine]) -> String {
    let rows = suites.iter().flat_map(|suite| &suite.rows);
    let axis = Axis::covering(rows.flat_map(|row| (1..engines.len()).filter_map(|engine| row.ratio(engine, &[0]))));
    let mut chart = Chart { engines, axis, body: String::new(), bottom: PLOT_TOP };
    chart.legend();
    for suite in suites {
        chart.text(16.0, chart.bottom + 16.0, "font-size='14' font-weight='bold'", suite.name);
        chart.bottom += 22.0;
        for row in &suite.rows {
            chart.group(&row.name, "", |engine| row.ratio(engine, &[0]));
        }
        if suite.rows.len() > 1 {
            chart.group("geometric mean", "font-weight='bold'", |engine| suite.mean_ratio(engine, &[0]));
        }
    }
    chart.finish()
}
