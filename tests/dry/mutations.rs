//! Damaged scores and labs never make the readers panic. `fuzz/` goes further, guided by coverage.

use std::path::Path;
use std::sync::Arc;

use downbeat_core::random::Stream;
use downbeat_diagnostic::Sources;
use downbeat_score::{Target, compile};

use crate::support::{files_in, source};

/// The files of this kind among the scenarios, and the manual's examples of it.
fn originals(extension: &str) -> Vec<Vec<char>> {
    let texts = |folder, extension| {
        files_in(&source(folder), extension).into_iter().map(|it| std::fs::read_to_string(it).unwrap())
    };
    let mut found: Vec<Vec<char>> = texts("scenarios", extension).map(|text| text.chars().collect()).collect();
    for page in texts("docs", "md") {
        let fence = format!("```{extension}\n");
        found.extend(page.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().chars().collect()));
    }
    found
}

/// Those, damaged in many ways.
fn damaged(extension: &str) -> impl Iterator<Item = String> {
    let originals = originals(extension);
    let mut stream = Stream::new(1, extension, "damage");
    (0..1500).map(move |_| {
        let mut below = |n: usize| stream.below(n as u64) as usize;
        let mut text = originals[below(originals.len())].clone();
        for _ in 0..=below(4) {
            let (at, donor) = (below(text.len()), &originals[below(originals.len())]);
            let (from, strange) = (below(donor.len()), "{}[]()<>\"'\\\n=.-9é“\0".chars().collect::<Vec<_>>());
            let patch = if below(2) == 0 {
                &donor[from..donor.len().min(from + below(30))]
            } else {
                &strange[below(strange.len())..][..1]
            };
            text.splice(at..text.len().min(at + below(8)), patch.iter().copied());
        }
        text.into_iter().collect()
    })
}

#[test]
fn a_damaged_score_is_accepted_or_explained() {
    let (lab, mut refused) = (Arc::new(downbeat_lab::from_text(crate::ROOM).unwrap()), 0);
    for text in damaged("score") {
        let mut sources = Sources::default();
        let file = sources.add("s", &text);
        let target = Target {
            lab: Some(&lab),
            real: false,
            physical: false,
            parameters: &[],
            groups: &[],
            secrets: &Default::default(),
            environment: &Default::default(),
        };
        let found = compile(&mut sources, Path::new("s"), file, &|_| Ok(String::new()), &target).diagnostics;
        refused += usize::from(sources.render(&found[..found.len().min(3)], false).contains("--> s:"));
    }
    assert!((500..1500).contains(&refused), "{refused}");
}

#[test]
fn a_damaged_lab_is_accepted_or_explained() {
    let messages: Vec<_> = damaged("toml").filter_map(|text| downbeat_lab::from_text(&text).err()).collect();
    assert!((500..1500).contains(&messages.len()) && messages.iter().all(|message| message.contains("--> lab.toml:")));
}

#[test]
fn random_frames_are_decoded_or_refused() {
    let mut stream = Stream::new(1, "wire", "damage");
    let decoded = (0..20_000).filter(|_| {
        let mut frame = vec![0, 0, 0, stream.below(40) as u8];
        (0..frame[3]).for_each(|_| frame.push(if stream.chance(0.9) { stream.below(4) } else { stream.bits() } as u8));
        downbeat_protocol::try_decoding(&frame) > 0
    });
    assert!((1000..20_000).contains(&decoded.count()));
}
