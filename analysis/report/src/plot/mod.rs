//! Plots, described as data and drawn as SVG. Each holds its own title and legend, so that it can be saved alone.

mod axis;
mod draw;

pub use axis::Axis;
use downbeat_core::record::Verdict;
use plotters::style::{Color, RGBAColor, RGBColor};

pub type Point = (f64, f64);

/// Pixels across a plot that fills the page, half of it, or a third.
pub const WIDE: u32 = 1040;
pub const HALF: u32 = 512;
pub const THIRD: u32 = 336;

/// Red is kept for failures.
pub const PALETTE: [RGBColor; 8] = [
    RGBColor(0x2f, 0x6f, 0xb5),
    RGBColor(0xec, 0x9a, 0x29),
    RGBColor(0x1f, 0x9e, 0x89),
    RGBColor(0x86, 0x5d, 0xc4),
    RGBColor(0x6c, 0xbc, 0xe8),
    RGBColor(0x93, 0xb8, 0x3a),
    RGBColor(0xe0, 0x86, 0xb8),
    RGBColor(0x8f, 0x6b, 0x4f),
];
pub const BLUE: RGBColor = PALETTE[0];
pub const ORANGE: RGBColor = PALETTE[1];
pub const RED: RGBColor = RGBColor(0xd1, 0x24, 0x2f);
pub const GREY: RGBColor = RGBColor(0x9a, 0xa4, 0xb0);
pub const INK: RGBColor = RGBColor(0x1c, 0x25, 0x30);

pub fn colour(series: usize) -> RGBColor {
    PALETTE.get(series).copied().unwrap_or(GREY)
}

pub fn verdict_colour(verdict: Verdict) -> RGBColor {
    match verdict {
        Verdict::Passed => RGBColor(0x1a, 0x7f, 0x47),
        Verdict::Degraded => ORANGE,
        Verdict::Blocked | Verdict::Failed => RED,
        Verdict::Skipped | Verdict::Interrupted => GREY,
    }
}

pub enum Shape {
    /// With its width in pixels.
    Line(Vec<Point>, u32),
    /// Between this outline and zero.
    Area(Vec<Point>),
    Box(Point, Point),
    /// With its radius in pixels.
    Dot(Point, u32),
    /// A triangle that hangs from the point.
    Marker(Point),
    /// Starts just right of the point.
    Label(Point, String),
    /// Level bars, each from a point to an x, with their height in pixels. They lie under all other shapes, and
    /// take an eighth of the room of as many boxes.
    Strips(Vec<(Point, f64)>, u32),
}

pub struct Plot {
    pub title: String,
    /// Follows the title, in grey.
    pub note: String,
    width: u32,
    /// Of the area within the axes.
    height: u32,
    /// Room for the y axis's labels.
    left: u32,
    pub x: Axis,
    pub y: Axis,
    legend: Vec<(String, RGBAColor)>,
    shapes: Vec<(Shape, RGBAColor)>,
}

impl Plot {
    pub fn new(title: impl Into<String>, (width, height): (u32, u32), x: Axis, y: Axis) -> Self {
        Self { title: title.into(), note: String::new(), width, height, left: 56, x, y, legend: vec![], shapes: vec![] }
    }

    /// A wide plot with room for names on its y axis. All of them line up, so that they can share a time axis.
    pub fn wide(title: impl Into<String>, height: u32, x: Axis, y: Axis) -> Self {
        Self { left: 190, ..Self::new(title, (WIDE, height), x, y) }
    }

    pub fn noted(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn add(&mut self, shape: Shape, colour: impl Color) {
        self.shapes.push((shape, colour.to_rgba()));
    }

    pub fn key(&mut self, label: &str, colour: impl Color) {
        self.legend.push((downbeat_store::text::cut(label, 32), colour.to_rgba()));
    }

    /// A vertical line from the bottom to the top.
    pub fn rule(&mut self, x: f64, colour: impl Color) {
        self.add(Shape::Line(vec![(x, self.y.range.start), (x, self.y.range.end)], 1), colour);
    }

    /// The cumulative distribution of rising values and their shares, on a y axis from 0 to 1.
    pub fn cdf(&mut self, shares: impl Iterator<Item = Point>, colour: RGBColor) {
        let (mut points, mut below) = (Vec::new(), 0.0);
        for (value, share) in shares {
            points.extend([(value, below), (value, below + share)]);
            below += share;
        }
        points.push((self.x.range.end, below));
        self.add(Shape::Line(points, 2), colour);
    }
}

/// The outlines of the unbroken stretches of a series of `(start, end, value)`, so that a gap stays a gap.
pub fn stretches(series: impl Iterator<Item = (f64, f64, Option<f64>)>) -> Vec<Vec<Point>> {
    let mut outlines = vec![Vec::new()];
    for (start, end, value) in series {
        match (value, outlines.last_mut()) {
            (Some(value), Some(outline)) => outline.extend([(start, value), (end, value)]),
            _ => outlines.push(Vec::new()),
        }
    }
    outlines.retain(|outline| !outline.is_empty());
    outlines
}

/// Extends the last strip if this one carries on from it.
pub fn push_strip(strips: &mut Vec<(Point, f64)>, from: Point, to: f64) {
    match strips.last_mut() {
        Some(((_, y), end)) if (*end, *y) == from => *end = to,
        _ => strips.push((from, to)),
    }
}
