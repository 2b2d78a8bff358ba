//! The model's kept connection against the kernel's, which an emulated machine sends over the same simulated link.

use downbeat_store::rows::EventRow;

use crate::requests;
use crate::support::{Desk, needs_command};

/// Long enough that a busy machine's delays are small beside it.
const ROUND_TRIP_MS: f64 = 200.0;
const LAB: &str = "[[server]]\nname = 'server'\nemulated = true\nlink_delay = '100ms'
    [[server]]\nname = 'client'\nemulated = true";
/// Bytes up, bytes down, and the seconds of idleness that follow.
const CALLS: [(u32, u32, u32); 7] = [
    (1000, 1000, 0),
    (1000, 1000, 0),
    (1000, 90_000, 0),
    (1000, 40_000, 5),
    (1000, 90_000, 0),
    (20_000, 200, 0),
    (1000, 1000, 0),
];

#[test]
fn each_exchange_takes_as_many_round_trips_as_on_linux() {
    let emulation = ["unshare", "-Urnm", "ip", "tuntap", "add", "probe", "mode", "tun"];
    if !(needs_command(&emulation) && needs_command(&["python3", "-V"])) {
        return;
    }
    let arguments = CALLS.map(|(up, down, pause)| format!("'{up},{down},{pause}'")).join(", ");
    let real = format!(
        "[all] copy('kept.py', 'kept.py')
         [server] {{ start('python3', 'kept.py', 'serve', server.address); sleep(3s) }}
         [client] log(exec('python3', 'kept.py', 'ask', server.address, {arguments}).stdout)"
    );
    let calls = CALLS.map(|(up, down, pause)| format!("request(server, {up}B, {down}B); sleep({pause}s)")).join("; ");
    let desk = Desk::new().with("lab.toml", LAB).with("kept.py", include_str!("kept.py")).with("real.score", real);
    desk.write("dry.score", format!("[client] {{ {calls} }}"));
    desk.run("sim dry.score --lab lab.toml --out dry", 0);
    let trips = |ms: f64| (ms / ROUND_TRIP_MS) as u32;
    let dry = requests(&desk, "dry").into_iter().map(|(.., row)| trips(row.network_ns.unwrap().as_secs_f64() * 1e3));
    let dry: Vec<_> = dry.collect();
    assert_eq!(dry[..2], [2, 1]);
    let agrees = |out: &str| {
        desk.run(&format!("run real.score --lab lab.toml --mixed --out {out}"), 0);
        let said = desk.rows(out, |row: EventRow, names| (&names[row.kind] == "log").then_some(row.message));
        println!("{:?} ms, and {dry:?} round trips in sim", said[0]);
        said[0].lines().map(|ms| trips(ms.parse().unwrap())).eq(dry.iter().copied())
    };
    assert!(["first", "second", "third"].into_iter().any(agrees));
}
