//! Bar charts, as SVG.

use super::element::{Element, tag};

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
    pub fn draw(self) -> Element {
        let highest = self.bars.iter().map(|bar| bar.value).chain(self.expected).fold(1.0, f64::max);
        let top = self.top.unwrap_or(highest);
        let y = |value: f64| TOP + HEIGHT * (1.0 - value / top);
        let step = (WIDTH - LEFT) / self.bars.len() as f64;
        let at = |name, x: f64, y: f64| tag(name).attribute("x", format!("{x:.2}")).attribute("y", format!("{y:.2}"));
        let level = |value: f64, class| {
            let line = tag("path").class(class).attribute("d", format!("M{LEFT} {:.2}H{WIDTH}", y(value)));
            let crowded =
                class == "axis" && self.expected.is_some_and(|expected| (y(expected) - y(value)).abs() < 12.0);
            let label = at("text", LEFT - 6.0, y(value) + 4.0).attribute("text-anchor", "end").text((self.unit)(value));
            [line].into_iter().chain((!crowded).then_some(label))
        };

        let mut svg = tag("svg").attribute("viewBox", format!("0 0 {WIDTH} {}", TOP + HEIGHT + 20.0));
        svg = svg.attribute("role", "img").attribute("aria-label", self.caption);
        svg = svg.children(level(0.0, "axis")).children(level(top, "axis"));
        for (index, bar) in self.bars.iter().enumerate() {
            let x = LEFT + step * index as f64;
            let height = (y(0.0) - y(bar.value)).max(if bar.flagged { 3.0 } else { 0.0 });
            let rectangle = at("rect", x + step * 0.1, y(0.0) - height)
                .attribute("width", format!("{:.2}", step * 0.8))
                .attribute("height", format!("{height:.2}"))
                .class(if bar.flagged { "flagged" } else { "" });
            svg = svg.child(rectangle.child(tag("title").text(&bar.detail)));
            if index % self.bars.len().div_ceil(if self.bars.len() > 100 { 8 } else { 16 }) == 0 {
                svg = svg.child(
                    at("text", x + step / 2.0, y(0.0) + 15.0).attribute("text-anchor", "middle").text(&bar.label),
                );
            }
        }
        svg = svg.children(self.expected.into_iter().flat_map(|expected| level(expected, "expected")));
        tag("figure").child(svg).child(tag("figcaption").text(self.caption))
    }
}
