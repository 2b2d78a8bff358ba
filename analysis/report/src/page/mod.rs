//! The frame and the parts that all pages share. maud escapes every piece of text; only SVG goes in as it is.

use downbeat_core::record::{Mode, Origin, Verdict};
use downbeat_store::Manifest;
use downbeat_store::text::whole;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::plot::Plot;

/// The page loads nothing from anywhere.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data: blob:";

/// A part of a page, with its entry in the menu. One with no body is left out.
pub struct Section(pub &'static str, pub Markup);

pub fn page(title: &str, header: Markup, sections: Vec<Section>) -> String {
    let sections: Vec<_> = sections.into_iter().filter(|section| !section.1.0.is_empty()).collect();
    let id = |name: &str| name.to_lowercase().replace(' ', "-");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) " · Downbeat" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                nav { div {
                    b { "Downbeat" }
                    @for Section(name, _) in &sections { a href={ "#" (id(name)) } { (name) } }
                } }
                main {
                    header { (header) }
                    @for Section(name, body) in &sections { section id=(id(name)) { h2 { (name) } (body) } }
                }
                script { (PreEscaped(include_str!("script.js"))) }
            }
        }
    };
    page.into_string()
}

pub fn figure(plot: &Plot) -> Markup {
    html! {
        figure role="img" aria-label=(plot.title) {
            (PreEscaped(plot.svg()))
            div.save { button data-save="svg" { "Save SVG" } button data-save="png" { "Save PNG" } }
        }
    }
}

/// Plots side by side, as many as fit.
pub fn figures(plots: impl IntoIterator<Item = Plot>) -> Markup {
    let plots: Vec<_> = plots.into_iter().collect();
    html! { @if !plots.is_empty() { div.figures { @for plot in &plots { (figure(plot)) } } } }
}

/// Shows `body` on a click, and nothing at all if it is empty.
pub fn fold(label: &str, body: Markup) -> Markup {
    html! { @if !body.0.is_empty() { details { summary { (label) } (body) } } }
}

pub fn tile(label: &str, value: &str, note: &str) -> Markup {
    html! { div.tile { span { (label) } b { (value) } small { (note) } } }
}

pub fn badge(word: &str, tone: Verdict) -> Markup {
    html! { span class={ "badge " (tone.as_str()) } { (word) } }
}

pub fn verdict(verdict: Verdict) -> Markup {
    badge(verdict.as_str(), verdict)
}

pub fn origin(origin: Origin) -> Markup {
    html! { span class={ "origin " (origin.as_str()) } { (origin.as_str()) } }
}

pub fn mode(mode: Mode) -> Markup {
    match mode {
        Mode::Simulated => origin(Origin::Simulated),
        Mode::Real => origin(Origin::Measured),
        Mode::Mixed => html! { span.origin.measured { "partly simulated" } },
    }
}

/// A cell for a number. What was not measured is a dash, never a zero.
pub fn number(text: impl Into<Option<String>>) -> Markup {
    html! { @match text.into() { Some(text) => td.n { (text) }, None => td.n.faint title="not measured" { "–" } } }
}

/// A cell for a count that should be zero.
pub fn trouble(count: u64) -> Markup {
    html! { td.n.bad[count > 0].faint[count == 0] { (whole(count)) } }
}

/// A table of at most `most` rows, or nothing if there are none. A heading that starts with `#` is for numbers.
pub fn table(headings: &[&str], most: usize, rows: impl IntoIterator<Item = Markup>) -> Markup {
    let mut rows = rows.into_iter();
    let shown: Vec<_> = rows.by_ref().take(most).collect();
    let more = rows.count() as u64;
    html! {
        @if !shown.is_empty() {
            div.scroll { table {
                thead { tr {
                    @for heading in headings { th.n[heading.starts_with('#')] { (heading.trim_start_matches('#')) } }
                } }
                tbody { @for row in shown { tr { (row) } } }
            } }
            @if more > 0 { p.faint { "And " (whole(more)) " more, which the Parquet tables hold." } }
        }
    }
}

/// `2027-01-02 16:40`, in UTC.
pub fn started(run: &Manifest) -> String {
    run.started_at.chars().take(16).collect::<String>().replace('T', " ")
}
