//! Bar charts, as SVG.

use maud::{Markup, html};

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 120.0;
const LEFT: f64 = 64.0;
const TOP: f64 = 10.0;

pub struct Bar {
    pub label: String,
    pub value: f64,
    /// Shown when the pointer rests on the bar.
    pub detail: String,
    pub flagged: bool,
}

pub struct Chart<'a> {
    pub caption: &'a str,
    pub bars: Vec<Bar>,
    /// The top of the axis, if not the highest bar.
    pub top: Option<f64>,
    /// What chance would give, drawn as a dashed line.
    pub expected: Option<f64>,
    pub unit: fn(f64) -> String,
}

impl Chart<'_> {
    pub fn draw(self) -> Markup {
        let highest = self
            .bars
            .iter()
            .map(|bar| bar.value)
            .chain(self.expected)
            .fold(1.0, f64::max);
        let top = self.top.unwrap_or(highest);
        let y = |value: f64| TOP + HEIGHT * (1.0 - value / top);
        let step = (WIDTH - LEFT) / self.bars.len() as f64;
        let place = |coordinate: f64| format!("{coordinate:.2}");
        let level = |value: f64, class: &str| {
            let crowded = class == "axis"
                && self
                    .expected
                    .is_some_and(|expected| (y(expected) - y(value)).abs() < 12.0);
            html! {
                path class=(class) d={ "M" (LEFT) " " (place(y(value))) "H" (WIDTH) } {}
                @if !crowded {
                    text x=(LEFT - 6.0) y=(place(y(value) + 4.0)) text-anchor="end" { ((self.unit)(value)) }
                }
            }
        };
        let label_every = self
            .bars
            .len()
            .div_ceil(if self.bars.len() > 100 { 8 } else { 16 });
        let bar = |index: usize, bar: &Bar| {
            let x = LEFT + step * index as f64;
            let height = (y(0.0) - y(bar.value)).max(if bar.flagged { 3.0 } else { 0.0 });
            html! {
                rect.flagged[bar.flagged] x=(place(x + step * 0.1)) y=(place(y(0.0) - height))
                    width=(place(step * 0.8)) height=(place(height)) { title { (bar.detail) } }
                @if index.is_multiple_of(label_every) {
                    text x=(place(x + step / 2.0)) y=(place(y(0.0) + 15.0)) text-anchor="middle" { (bar.label) }
                }
            }
        };
        html! {
            figure {
                svg viewBox={ "0 0 " (WIDTH) " " (TOP + HEIGHT + 20.0) } role="img" aria-label=(self.caption) {
                    (level(0.0, "axis"))
                    (level(top, "axis"))
                    @for (index, it) in self.bars.iter().enumerate() { (bar(index, it)) }
                    @if let Some(expected) = self.expected { (level(expected, "expected")) }
                }
                figcaption { (self.caption) }
            }
        }
    }
}
