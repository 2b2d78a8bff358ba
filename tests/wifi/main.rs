//! Each scenario in scenarios/wifi shows its effect, through the command line.

#[path = "../support/mod.rs"]
mod support;

use support::{Desk, files_in, source};

#[test]
fn every_scenario_meets_its_expectations_with_any_seed() {
    let (desk, scores) = (Desk::new(), files_in(&source("scenarios/wifi"), "score"));
    assert!(!scores.is_empty());
    for score in scores {
        let name = score.file_stem().unwrap().display();
        for seed in 1..=2 {
            let files = format!("@/scenarios/wifi/{name}.score --lab @/scenarios/wifi/{name}.toml");
            let summary = desk.run(&format!("sim {files} --seed {seed} --out {name}-{seed}"), 0);
            assert!(!summary.to_lowercase().contains("not checked"), "{summary}");
        }
    }
}
