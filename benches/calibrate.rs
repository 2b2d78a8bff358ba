//! Calibrates on five runs in a lab of network namespaces, and predicts a sixth and one with twice the members.
//!
//! It needs root, and takes about four minutes: `cargo bench --bench calibrate`. It fails beyond 10%.
//! Keep the machine quiet, as all the agents share its cores. KEEP_RUNS names a folder to copy the five runs to.
#![allow(dead_code, reason = "it uses only part of the tests' lab")]

#[path = "../tests/physical/harness.rs"]
mod harness;
#[path = "../tests/physical/netlab.rs"]
mod netlab;
#[path = "../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;

use downbeat_calibrate::{Accuracy, Observed};
use downbeat_core::record::Origin;

const MEMBERS: usize = 6;
const SLOWNESS: [f64; MEMBERS] = [1.0, 0.9, 1.1, 1.0, 1.25, 0.85];
const GOAL: f64 = 0.1;

fn main() -> ExitCode {
    let laptop = |n: usize| {
        let keys = format!("wired = true\ngroups = ['students']\nvars = {{ slowness = {} }}", SLOWNESS[n % MEMBERS]);
        ("laptop", &*format!("pc{n}").leak(), &*keys.leak())
    };
    let machines: Vec<_> = [("server", "server", "")].into_iter().chain((0..2 * MEMBERS).map(laptop)).collect();
    let Some(lab) = netlab::Netlab::new(&machines) else { return ExitCode::SUCCESS };
    // The lab files do not say so.
    machines.iter().for_each(|&(kind, name, _)| lab.limit(name, if kind == "server" { "80mbit" } else { "30mbit" }));
    let desk = &lab.desk;
    let large = desk.read("lab.toml");
    desk.write("small.toml", large.split_inclusive("\n\n").take(1 + MEMBERS).collect::<String>());
    desk.write("term.score", include_str!("calibrate.score"));

    for seed in 1..=5 {
        desk.downbeat(&format!("run term.score --lab small.toml --seed {seed} --out runs/{seed}"), 0);
    }
    println!("{}", desk.downbeat("calibrate runs", 0));
    let mut worst = 0f64;
    for (title, file, seed) in [("A sixth run", "small.toml", 6), ("Twice the members", "lab.toml", 7)] {
        let described = downbeat_lab::from_text(&desk.read(file)).unwrap();
        let commands = [("run", "real"), ("sim", "before"), ("sim --fit fit.toml", "after")];
        let [real, before, after] = commands.map(|(command, out)| {
            let out = format!("{out}-{seed}");
            desk.downbeat(&format!("{command} term.score --lab {file} --seed {seed} --out {out}"), 0);
            Observed::read(&desk.path(&out), &described, Origin::Measured).unwrap()
        });
        let Accuracy { total, steps, .. } = Accuracy::new(title, &real, &before, &after);
        println!("{title}\n{:>11} {:>10} {:>9}\n{total}  total", "real", "unfitted", "fitted");
        steps.iter().for_each(|(site, miss)| println!("{miss}  {site}"));
        worst = steps.values().chain([&total]).map(|miss| miss.errors()[1].abs()).fold(worst, f64::max);
    }
    if let Some(keep) = std::env::var_os("KEEP_RUNS") {
        harness::check(std::process::Command::new("cp").arg("-r").arg(desk.path("runs")).arg(keep));
    }
    println!("The worst error is {:.1}%, and the goal {}%", worst * 100.0, GOAL * 100.0);
    if worst <= GOAL { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
