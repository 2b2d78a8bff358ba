//! From a [`Plot`] to SVG.

use std::fmt::Write;

use downbeat_store::text::{cut, one_line};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{INK, Plot, Point, Shape};

const FAINT: RGBColor = RGBColor(0x5f, 0x6b, 0x7a);
const LINE_HEIGHT: i32 = 20;
const BOTTOM: u32 = 24;
const RIGHT: u32 = 24;

type Drawn<T> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
type Pixel = (i32, i32);

/// plotters divides every size by 1.24.
fn font(pixels: f64, style: FontStyle, colour: RGBColor) -> TextStyle<'static> {
    FontDesc::new(FontFamily::Name("system-ui,sans-serif"), pixels * 1.24, style).color(&colour)
}

/// A generous guess, since only the browser knows the font.
fn text_width(text: &str, pixels: f64) -> i32 {
    (text.chars().map(|c| if c > '\u{2e7f}' { 1.0 } else { 0.58 }).sum::<f64>() * pixels) as i32
}

impl Plot {
    /// All text in it is escaped.
    pub fn svg(&self) -> String {
        let keys = self.legend_places();
        let top = keys.last().map_or(LINE_HEIGHT, |&(_, y)| y + LINE_HEIGHT / 2) as u32 + 12;
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, (self.width, top + self.height + BOTTOM)).into_drawing_area();
        let strips = self.draw_heading(&area, &keys).and_then(|()| self.draw_chart(&area, top));
        drop(area);
        let backdrop = r##"<rect width="100%" height="100%" fill="#fff"/>"##.to_owned();
        let after_opening_tag = svg.find('>').map_or(0, |at| at + 1);
        svg.insert_str(after_opening_tag, &(backdrop + &strips.expect("writing to a string cannot fail")));
        // A saved plot is XML, which cannot hold these.
        svg.retain(|c| !matches!(c, '\0'..='\t' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}'));
        svg
    }

    /// The left middle of each entry.
    fn legend_places(&self) -> Vec<Pixel> {
        let (mut x, mut y) = (0, LINE_HEIGHT * 3 / 2);
        let places = self.legend.iter().map(|(label, _)| {
            let width = text_width(label, 11.5) + 28;
            if x > 0 && x + width > self.width as i32 {
                (x, y) = (0, y + LINE_HEIGHT);
            }
            x += width;
            (x - width, y)
        });
        places.collect()
    }

    fn draw_heading(&self, area: &DrawingArea<SVGBackend, Shift>, keys: &[Pixel]) -> Drawn<()> {
        let (left, right) = (Pos::new(HPos::Left, VPos::Center), Pos::new(HPos::Right, VPos::Center));
        let room = (self.width as i32 - text_width(&self.note, 11.0)) / 9;
        let title = cut(&one_line(&self.title), room.max(8) as usize);
        area.draw_text(&title, &font(13.0, FontStyle::Bold, INK).pos(left), (0, LINE_HEIGHT / 2))?;
        let corner = (self.width as i32 - 4, LINE_HEIGHT / 2);
        area.draw_text(&self.note, &font(11.0, FontStyle::Normal, FAINT).pos(right), corner)?;
        for ((label, colour), &(x, y)) in self.legend.iter().zip(keys) {
            area.draw(&Rectangle::new([(x, y - 5), (x + 10, y + 5)], colour.filled()))?;
            area.draw_text(label, &font(11.5, FontStyle::Normal, FAINT).pos(left), (x + 15, y))?;
        }
        Ok(())
    }

    /// Gives the strips as SVG paths, which plotters has no element for.
    fn draw_chart(&self, area: &DrawingArea<SVGBackend, Shift>, top: u32) -> Drawn<String> {
        let mut chart = ChartBuilder::on(area)
            .margin_top(top)
            .margin_right(RIGHT)
            .x_label_area_size(BOTTOM)
            .y_label_area_size(self.left)
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let mut mesh = chart.configure_mesh();
        mesh.label_style(font(11.0, FontStyle::Normal, FAINT)).bold_line_style(INK.mix(0.08)).axis_style(INK.mix(0.25));
        mesh.set_all_tick_mark_size(3);
        if !self.x.grid {
            mesh.disable_x_mesh();
        }
        if !self.y.grid {
            mesh.disable_y_mesh();
        }
        mesh.draw()?;

        let pixel = |point: &Point| chart.backend_coord(point);
        let mut paths = String::new();
        for (shape, colour) in &self.shapes {
            match shape {
                Shape::Line(points, width) => {
                    area.draw(&PathElement::new(outline(points.iter().map(pixel)), colour.stroke_width(*width)))?
                }
                Shape::Area(points) => {
                    let feet = [points.last(), points.first()].into_iter().flatten().map(|&(x, _)| pixel(&(x, 0.0)));
                    area.draw(&Polygon::new(outline(points.iter().map(pixel).chain(feet)), colour.filled()))?
                }
                Shape::Box(from, to) => {
                    let (from, to) = (pixel(from), pixel(to));
                    area.draw(&Rectangle::new([from, (to.0.max(from.0 + 1), to.1)], colour.filled()))?
                }
                Shape::Dot(centre, radius) => area.draw(&Circle::new(pixel(centre), *radius, colour.filled()))?,
                Shape::Marker(point) => {
                    let (x, y) = pixel(point);
                    area.draw(&Polygon::new([(x - 4, y - 4), (x + 4, y - 4), (x, y + 4)], colour.filled()))?
                }
                Shape::Label(point, text) => {
                    let style =
                        font(11.0, FontStyle::Normal, INK).color(colour).pos(Pos::new(HPos::Left, VPos::Center));
                    area.draw_text(text, &style, (pixel(point).0 + 5, pixel(point).1))?
                }
                Shape::Strips(strips, height) => {
                    let RGBAColor(r, g, b, alpha) = colour;
                    let _ = write!(paths, r#"<path shape-rendering="crispEdges" stroke="rgb({r},{g},{b})" "#);
                    let _ = write!(paths, r#"opacity="{alpha}" stroke-width="{height}" d=""#);
                    for (from, to) in strips {
                        let (x, y) = pixel(from);
                        let _ = write!(paths, "M{x} {y}h{}", (pixel(&(*to, from.1)).0 - x).max(1));
                    }
                    paths += r#""/>"#;
                }
            }
        }
        Ok(paths)
    }
}

/// Leaves out the points that lie on a level or upright line between their neighbours.
fn outline(pixels: impl Iterator<Item = Pixel>) -> Vec<Pixel> {
    let between = |a: i32, b: i32, c: i32| (a.min(c)..=a.max(c)).contains(&b);
    let mut kept: Vec<Pixel> = Vec::new();
    for next in pixels {
        if let [.., a, b] = kept[..]
            && (a.0 == next.0 || a.1 == next.1)
            && between(a.0, b.0, next.0)
            && between(a.1, b.1, next.1)
        {
            kept.pop();
        }
        kept.push(next);
    }
    kept
}
