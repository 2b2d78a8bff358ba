//! A fit leaves alone what the score's own models do better.

use crate::support::{Desk, assert_has};
use crate::{assert_near, calibrate_on_classes, desk, read_fit, times};

/// The real runs are of `Job` as a bare command under `truth`. Calibration then sees it with this model.
fn calibrate(truth: &str, model: &str, venue: &str) -> (Desk, String) {
    let score = |body: &str| {
        format!(
            "semaphore('workers', 2)\naction Other() {{ exec('y') }}\naction Job(size) {{ {body} }}
             [students] Other\nfor size in [1, 8] {{ [students] Job(size) }}"
        )
    };
    let (desk, modelled) = (desk(&score(truth)), score(&format!("real {{ exec('x') }} model {{ {model} }}")));
    let fit = "[[action]]\nname = 'Other'\nduration = '1s'\n";
    desk.write("truth.toml", fit);
    let said = calibrate_on_classes(&desk, "--fit truth.toml", |run| {
        desk.write(&format!("{run}/s.score"), &modelled);
        let mut manifest = desk.json(&format!("{run}/run.json"));
        manifest["invocation"]["venue"] = venue.into();
        desk.write(&format!("{run}/run.json"), manifest.to_string());
    });
    desk.write("s.score", modelled);
    (desk, said)
}

#[test]
fn a_model_that_knows_its_arguments_is_kept() {
    let (desk, said) = calibrate("sleep(size * normal(1s, 10ms))", "sleep(size * 1s)", "real");
    assert_has(&said, &["Not fitted:", "Job: the error was", "with no fit"]);
    assert_eq!(Vec::from_iter(read_fit(&desk).timings.keys().map(|name| &**name)), ["Other"]);
}

#[test]
fn a_model_that_is_wrong_is_not() {
    let (desk, _) = calibrate("sleep(normal(2s, 20ms))", "sleep(1s)", "real");
    desk.run("sim s.score --lab lab.toml --fit fit.toml --out out", 0);
    assert_near(times(&desk, "out", "Job")[8], 2000.0, 0.03);
}

#[test]
fn a_download_is_not_fitted_as_no_time() {
    for (venue, why) in [("local", "did not use the lab's links"), ("real", "take as long as the real calls")] {
        let (desk, said) = calibrate("sleep(normal(150ms, 10ms))", "fetch(from = server, size = 20MB)", venue);
        assert_has(&said, &["Job: its model", why]);
        assert!(!read_fit(&desk).timings.contains_key("Job"));
    }
}

#[test]
fn what_crossed_only_loopback_is_not_taken_out_of_a_time() {
    let (desk, _) = calibrate("sleep(normal(2s, 20ms))", "fetch(from = server, size = 2MB); sleep(1s)", "local");
    desk.run("sim s.score --lab lab.toml --fit fit.toml --out out", 0);
    assert_near(times(&desk, "out", "sleep")[8], 2000.0, 0.03);
}
