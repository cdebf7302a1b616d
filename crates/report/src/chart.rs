//! A small SVG chart: two linear scales, and marks in the units of the data.

use askama::Template;

/// About a phone's width, so that text is the same size there as on the page.
const WIDTH: f64 = 340.0;
const COLOURS: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Scale {
    low: f64,
    high: f64,
    whole_ticks: bool,
}

impl Scale {
    /// Covers the values with a little room.
    pub fn over(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = values
            .into_iter()
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low <= high { (low, high) } else { (0.0, 0.0) };
        let room = if high > low { 0.05 * (high - low) } else { 0.5 };
        Self { low: low - room, high: high + room, whole_ticks: false }
    }

    /// For counts.
    pub fn whole(self) -> Self {
        Self { whole_ticks: true, ..self }
    }

    fn share(self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }

    /// Round numbers, about five of them.
    fn ticks(self) -> impl Iterator<Item = (f64, String)> {
        let rough = ((self.high - self.low) / 6.0).max(if self.whole_ticks { 1.0 } else { f64::MIN_POSITIVE });
        let power = 10f64.powf(rough.log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
        let step = steps.into_iter().find(|&step| step >= rough).unwrap_or(10.0 * power);
        let places = (-step.log10().floor()).max(0.0) as usize;
        ((self.low / step).ceil() as i64..=(self.high / step).floor() as i64).take(10).map(move |index| {
            let value = index as f64 * step;
            (value, if places > 4 || step >= 1e5 { format!("{value:.0e}") } else { format!("{value:.places$}") })
        })
    }
}

#[derive(Debug)]
struct Text {
    x: f64,
    y: f64,
    anchor: &'static str,
    text: String,
}

#[derive(Debug)]
struct Shape {
    /// A class of the style sheet.
    style: &'static str,
    colour: usize,
    points: String,
}

#[derive(Debug)]
struct Dot {
    x: f64,
    y: f64,
    radius: f64,
    colour: usize,
    title: String,
}

#[derive(Debug, Template)]
#[template(path = "chart.html")]
pub struct Chart {
    title: String,
    height: f64,
    left: f64,
    x: Scale,
    y: Scale,
    y_label: String,
    texts: Vec<Text>,
    shapes: Vec<Shape>,
    dots: Vec<Dot>,
    legend: Vec<(usize, String)>,
}

impl askama::filters::HtmlSafe for Chart {}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

impl Chart {
    const BOTTOM: f64 = 38.0;

    fn frame(title: &str, height: f64, left: f64, (x, x_label): (Scale, &str), y: Scale) -> Self {
        let texts = vec![Text { x: (left + WIDTH) / 2.0, y: height - 5.0, anchor: "middle", text: x_label.to_owned() }];
        let (shapes, dots, legend) = Default::default();
        let mut chart =
            Self { title: title.to_owned(), height, left, x, y, y_label: String::new(), texts, shapes, dots, legend };
        for (value, text) in x.ticks() {
            chart.shape(if value == 0.0 { "zero" } else { "grid" }, 0, [(value, y.low), (value, y.high)]);
            let x = chart.place((value, 0.0)).0;
            chart.texts.push(Text { x, y: height - Self::BOTTOM + 14.0, anchor: "middle", text });
        }
        chart
    }

    /// Each axis is a scale and its label.
    pub fn new(title: &str, x: (Scale, &str), (y, y_label): (Scale, &str)) -> Self {
        let mut chart = Self { y_label: y_label.to_owned(), ..Self::frame(title, 250.0, 54.0, x, y) };
        y.ticks().for_each(|(value, text)| chart.rule(if value == 0.0 { "zero" } else { "grid" }, value, text));
        chart
    }

    /// A row for each name, the first at the top. Row i is at y = −i.
    pub fn of_rows(title: &str, x: (Scale, &str), names: &[&str]) -> Self {
        let y = Scale { low: 0.4 - names.len() as f64, high: 0.6, whole_ticks: false };
        let mut chart = Self::frame(title, 15.0 * names.len() as f64 + Self::BOTTOM + 10.0, 92.0, x, y);
        for (row, name) in names.iter().enumerate() {
            let shown = if name.chars().count() > 14 {
                name.chars().take(13).chain(['…']).collect()
            } else {
                (*name).to_owned()
            };
            chart.rule("grid", -(row as f64), shown);
        }
        chart
    }

    /// A labelled line across the chart.
    fn rule(&mut self, style: &'static str, y: f64, text: String) {
        self.across(style, 0, y);
        self.texts.push(Text { x: self.left - 6.0, y: tenths(self.place((0.0, y)).1 + 3.5), anchor: "end", text });
    }

    fn place(&self, (x, y): (f64, f64)) -> (f64, f64) {
        let bottom = self.height - Self::BOTTOM;
        (
            tenths(self.left + self.x.share(x) * (WIDTH - 12.0 - self.left)),
            tenths(bottom - self.y.share(y) * (bottom - 6.0)),
        )
    }

    /// `style` is `line`, `dashed`, `band`, `bar`, `zero` or `grid`.
    pub fn shape(&mut self, style: &'static str, colour: usize, points: impl IntoIterator<Item = (f64, f64)>) {
        let placed = points.into_iter().map(|point| self.place(point));
        let points = placed.map(|(x, y)| format!("{x},{y}")).collect::<Vec<_>>().join(" ");
        self.shapes.push(Shape { style, colour: colour % COLOURS, points });
    }

    pub fn across(&mut self, style: &'static str, colour: usize, y: f64) {
        self.shape(style, colour, [(self.x.low, y), (self.x.high, y)]);
    }

    /// A dashed line across the chart, with its name above it.
    pub fn level(&mut self, y: f64, name: &str) {
        self.across("dashed", 0, y);
        let text = name.chars().take(24).collect();
        self.texts.push(Text { x: WIDTH - 14.0, y: tenths(self.place((0.0, y)).1 - 4.0), anchor: "end", text });
    }

    /// Text above a point.
    pub fn caption(&mut self, point: (f64, f64), text: &str) {
        let (x, y) = self.place(point);
        self.texts.push(Text { x, y: tenths(y - 7.0), anchor: "middle", text: text.to_owned() });
    }

    pub fn dot(&mut self, colour: usize, point: (f64, f64), radius: f64, title: String) {
        let (x, y) = self.place(point);
        self.dots.push(Dot { x, y, radius, colour: colour % COLOURS, title });
    }

    /// Text beside a point, on the side that has room.
    pub fn label(&mut self, point: (f64, f64), text: &str) {
        let (x, y) = self.place(point);
        let (offset, anchor) = if self.x.share(point.0) > 0.6 { (-6.0, "end") } else { (6.0, "start") };
        self.texts.push(Text { x: x + offset, y: y + 3.5, anchor, text: text.chars().take(18).collect() });
    }

    pub fn key(&mut self, colour: usize, name: &str) {
        self.legend.push((colour % COLOURS, name.to_owned()));
    }
}
