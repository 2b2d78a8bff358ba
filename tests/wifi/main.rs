//! Each scenario in scenarios/wifi shows its effect, through the command line.

use std::path::Path;
use std::process::Command;

#[test]
fn every_scenario_meets_its_expectations_with_any_seed() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios/wifi");
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let scores: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "score")).collect();
    assert!(!scores.is_empty());
    for score in scores {
        for seed in ["1", "2"] {
            let out = tempfile::tempdir().unwrap();
            let mut command = Command::new(env!("CARGO_BIN_EXE_downbeat"));
            command.arg("sim").arg(&score).arg("--lab").arg(score.with_extension("toml"));
            let done = command.args(["--seed", seed, "--out"]).arg(out.path()).output().unwrap();
            let text = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
            assert!(done.status.success(), "{} with seed {seed}:\n{text}", score.display());
            assert!(!text.to_lowercase().contains("not checked"), "{text}");
        }
    }
}
