//! Any text is a lab or has its mistakes explained, and a lab's resolved copy reads back the same.

#![no_main]

use downbeat_diagnostic::Sources;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut sources = Sources::default();
    let file = sources.add("lab.toml", text);
    let read = downbeat_lab::read(&sources, file, "lab", &[]);
    sources.render(&read.diagnostics[..read.diagnostics.len().min(4)], false);
    if let Some(lab) = read.lab.filter(|lab| lab.components.len() < 300) {
        assert_eq!(format!("{:?}", downbeat_lab::from_text(&read.resolved).unwrap()), format!("{lab:?}"));
    }
});
