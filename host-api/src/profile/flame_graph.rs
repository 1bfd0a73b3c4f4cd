//! Draws a profile as an SVG image, which holds no script.

use std::time::Duration;

use super::{Profile, milliseconds};

/// In pixels.
const WIDTH: f64 = 1200.0;
const NARROWEST_BAR: f64 = 0.2;
const CHARACTER_WIDTH: f64 = 7.3;
const ROW_HEIGHT: usize = 18;

/// The time of one function under one chain of callers.
struct Bar {
    function: usize,
    depth: usize,
    start: Duration,
    end: Duration,
}

impl Profile {
    /// The text of an SVG image in which each call is a bar on top of its caller, as wide as its share of the time.
    /// It is a still picture, which any page may hold. [`Profile::folded_stacks`] gives one to explore.
    pub fn flame_graph(&self) -> String {
        let bars = self.bars();
        let height = ROW_HEIGHT * (bars.iter().map(|bar| bar.depth).max().unwrap_or(0) + 3);
        let mut image = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" font-family=\"monospace\" \
             font-size=\"12\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
             <text x=\"3\" y=\"16\">{:.1} ms</text>\n",
            milliseconds(self.total)
        );
        image.extend(bars.iter().filter_map(|bar| self.draw(bar, height - ROW_HEIGHT * (bar.depth + 1))));
        image + "</svg>\n"
    }

    /// The stacks are in order, so those that begin alike are neighbours and share bars.
    fn bars(&self) -> Vec<Bar> {
        let (mut closed, mut open, mut start) = (Vec::new(), Vec::<Bar>::new(), Duration::ZERO);
        for (stack, &time) in &self.stacks {
            let shared = open.iter().zip(stack).take_while(|&(bar, &function)| bar.function == function).count();
            closed.extend(open.drain(shared..));
            open.extend((shared..stack.len()).map(|depth| Bar { function: stack[depth], depth, start, end: start }));
            start += time;
            open.iter_mut().for_each(|bar| bar.end = start);
        }
        closed.extend(open);
        closed
    }

    fn draw(&self, bar: &Bar, top: usize) -> Option<String> {
        let (name, time) = (&self.functions.get(bar.function)?.name, bar.end - bar.start);
        let share = time.div_duration_f64(self.total);
        let (left, width) = (WIDTH * bar.start.div_duration_f64(self.total), WIDTH * share);
        let label: String = name.chars().take(((width - 4.0) / CHARACTER_WIDTH) as usize).collect();
        (width >= NARROWEST_BAR).then(|| {
            format!(
                "<g><title>{}: {:.1} ms, {:.1}%</title><rect x=\"{left:.1}\" y=\"{top}\" width=\"{width:.1}\" \
                 height=\"{ROW_HEIGHT}\" fill=\"hsl({}, 90%, 68%)\" stroke=\"white\" stroke-width=\"0.5\"/>\
                 <text x=\"{:.1}\" y=\"{}\">{}</text></g>\n",
                escape(name),
                milliseconds(time),
                100.0 * share,
                bar.function * 23 % 56,
                left + 3.0,
                top + 13,
                escape(&label),
            )
        })
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
