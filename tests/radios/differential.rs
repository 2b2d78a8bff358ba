//! Random scores must mean the same in sim and on radios. `tests/differential` says how they are compared.

use crate::lab::Lab;
use crate::score::{Medium, Score};
use crate::trial::{Trial, seeds};

/// Every other seed, so that two guests can share them.
fn agree(parity: u64) {
    let Some(lab) = Lab::new("differential") else { return };
    let assert_clean = || lab.assert_as_found();
    let trial = Trial {
        desk: &lab.desk,
        real: "run --lab lab.toml",
        dry: "sim --lab stated.toml",
        assert_clean: &assert_clean,
    };
    let disagrees = |&seed: &u64| {
        let (score, mut dry) = (Score::random(seed, Medium::Air), Vec::new());
        println!("seed {seed}:\n{}", score.text(None));
        let tries = trial.compare(&score, &mut dry);
        println!("seed {seed}, against {} dry runs: {tries:#?}", dry.len());
        tries.is_err()
    };
    let seeds = seeds(0..8).filter(|seed| seed % 2 == parity);
    assert_eq!(Vec::from_iter(seeds.filter(disagrees)), [0; 0], "these seeds disagree");
}

cases! {
    quick even_seeds: agree(0);
    quick odd_seeds: agree(1);
}
