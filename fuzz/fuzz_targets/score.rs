//! Any text is a score or has its mistakes explained.

#![no_main]

use std::path::Path;
use std::sync::{Arc, LazyLock};

use downbeat_diagnostic::Sources;
use downbeat_score::{Target, compile};

libfuzzer_sys::fuzz_target!(|text: &str| {
    static LAB: LazyLock<Arc<downbeat_core::Lab>> =
        LazyLock::new(|| Arc::new(downbeat_lab::from_text(include_str!("../../scenarios/starter/lab.toml")).unwrap()));
    let mut sources = Sources::default();
    // What follows a form feed is every file that the score reads.
    let (score, data) = text.split_once('\x0c').unwrap_or((text, ""));
    let file = sources.add("s", score);
    let (secrets, environment) = (&Default::default(), &Default::default());
    let target = Target { lab: Some(&LAB), real: false, physical: false, parameters: &[], groups: &[], secrets, environment };
    let found = compile(&mut sources, Path::new("s"), file, &|_| Ok(data.to_owned()), &target).diagnostics;
    sources.render(&found[..found.len().min(4)], false);
});
