//! Each lab key, on each kind of component, either changes what a run does or is refused.
//!
//! The keys, and the values to try, come from the lab's JSON Schema, which `keys!` makes. A key takes effect if some
//! value changes the rows of a dry run, or for a key of real machines, what a run hands to its agents and to ssh.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};

use downbeat_core::Nanos;
use downbeat_protocol::keys::{AGENT_FILE, Key};
use downbeat_protocol::{ClockMap, ClockReading, Connection, Opened, Opening};
use downbeat_store::table::scan;
use downbeat_store::{Names, rows};
use serde_json::Value as Json;

use crate::support::Desk;

/// Every name is a loopback address too, so that any of them can be tried for any key.
const REST: &str = "
[[server]]\nname = 'localhost'\nagent = 'AGENT'\ngroups = ['rest', '127.0.0.3']
[[access_point]]\nname = '127.0.0.2'\ngroups = 'rest'\nstandard = 'ax'\nwidth = 80
[[access_point]]\nname = '127.0.0.4'\ngroups = 'rest'\nstandard = 'n'\nchannel = 1
[[laptop]]\nname = 'pc'\ncount = 6\nagent = 'AGENT'\ngroups = 'rest'
";

const SCORE: &str = r#"
action Work() { model { sleep(50ms) } }
let it = all - rest
test "names" { for one in it { log([one, one.address, one.vars, contains(first("127.0.0.3", 9), one)]) } }
test "work" { [it] Work }
test "traffic" {
  for it in it - switches {
    [it] { sleep(300ms); fetch(from = localhost, size = 20KB); multicast(to = pc, rate = 1Mbps, size = 20KB) }
    par {
      [it] stream(to = localhost + pc, rate = 60Mbps, duration = 40ms)
      [pc] send(to = it, size = 20KB)
    }
    [pc] try { request(to = it, up = 1KB, down = 1KB, work = 10ms); request(it, 1KB, 1KB) } catch (local_exception) {}
  }
}
"#;

/// The keys that say how a real machine is reached and handled. Every other one must show in a dry run.
const OF_REAL_MACHINES: [&str; 8] = ["agent", "via", "ssh", "interface", "hostapd", "emulated", "control", "grace"];

/// A table to put a key in. A kind has several where its keys exclude each other.
const SUBJECTS: [(&str, &[&str]); 5] = [
    ("access_point", &["agent = 'AGENT'", "standard = 'a'"]),
    ("switch", &["agent = 'AGENT'", ""]),
    ("server", &["agent = 'AGENT'", "workers = 3"]),
    ("laptop", &["agent = 'AGENT'", "standard = 'a'\nworkers = 3"]),
    ("laptop", &["wired = true\nagent = 'AGENT'", "wired = true\nworkers = 3"]),
];

/// Values that a key of this schema might take, as TOML.
fn candidates(schema: &Json) -> Vec<String> {
    let listed = |name: &str| schema[name].as_array().into_iter().flatten();
    let types: Vec<_> = listed("type").chain([&schema["type"]]).filter_map(Json::as_str).collect();
    let mut values: Vec<_> = listed("enum").chain(listed("examples")).map(Json::to_string).collect();
    values.extend(listed("anyOf").flat_map(candidates));
    for kind in types {
        let plain: &[&str] = match kind {
            "boolean" => &["true", "false"],
            "integer" => &["1", "2", "40"],
            "number" => &["0.9", "12", "-80"],
            "string" if schema["examples"].is_array() => &["'1us'", "'1Mbps'"],
            "string" => &["'127.0.0.3'", "'localhost'", "'127.0.0.4'", "'127.0.0.5'"],
            "object" => &["{ x = 1 }"],
            _ => &[],
        };
        values.extend(plain.iter().map(|&value| value.to_owned()));
    }
    values
}

/// Stands in for an agent: tells the time, passes on each claim, and refuses it.
fn listen(keys: PathBuf) -> (String, Receiver<String>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (tell, claims)) = (listener.local_addr().unwrap().to_string(), channel());
    listener.set_nonblocking(true).unwrap();
    let serve = async move {
        let acceptor = Key::read(keys.join(AGENT_FILE)).unwrap().acceptor().unwrap();
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        while let Ok((socket, _)) = listener.accept().await {
            let (acceptor, tell) = (acceptor.clone(), tell.clone());
            tokio::task::spawn_local(async move {
                let mut connection = Connection::accept(socket, &acceptor).await.ok()?;
                loop {
                    let answer = match connection.receive().await.ok()? {
                        Opening::Claim(mut claim) => {
                            (claim.holder.run, claim.holder.since, claim.clock) = (0, Nanos::ZERO, ClockMap::default());
                            claim.holder.who.clear();
                            tell.send(format!("{claim:?}")).ok()?;
                            Opened::Refused("it only listens".into())
                        }
                        _ => Opened::Time(ClockReading { steady: Nanos::ZERO, wall: Nanos::ZERO }),
                    };
                    if connection.send(&answer).await.is_err() {
                        return Some(());
                    }
                }
            });
        }
    };
    std::thread::spawn(move || downbeat_stage::block_on(serve));
    (address, claims)
}

struct Bench {
    desk: Desk,
    agent: String,
    claims: Receiver<String>,
    /// What each lab has given, by its text and the way of looking.
    seen: BTreeMap<(String, usize), String>,
}

impl Bench {
    const LOOKS: [fn(&Self) -> String; 4] = [Self::dry_rows, Self::mixed_check, Self::claims, Self::ssh_calls];

    fn new() -> Self {
        let desk = Desk::new().with("s.score", SCORE).with("idle.score", "log('x')");
        desk.write("bin/ssh", "#!/bin/sh\necho \"$@\" >> ssh.log\nexit 1\n");
        std::fs::set_permissions(desk.path("bin/ssh"), PermissionsExt::from_mode(0o755)).unwrap();
        desk.run("lab keys", 0);
        let (agent, claims) = listen(desk.path("keys"));
        Self { desk, agent, claims, seen: BTreeMap::new() }
    }

    /// The lab, with `key` in place of any of that name in the subject's table.
    fn lab(&self, kind: &str, table: &str, key: Option<(&str, &str)>) -> String {
        let stated = ["name = 'it-self'"].into_iter().chain(table.lines()).filter_map(|line| line.split_once(" = "));
        let keys: BTreeMap<_, _> = stated.chain(key).collect();
        let lines: String = keys.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
        format!("{REST}[[{kind}]]\n{lines}").replace("AGENT", &self.agent)
    }

    fn look(&mut self, lab: &str, way: usize) -> String {
        let key = (lab.to_owned(), way);
        if !self.seen.contains_key(&key) {
            self.desk.write("lab.toml", lab);
            self.seen.insert(key.clone(), Self::LOOKS[way](self));
        }
        self.seen[&key].clone()
    }

    /// The tables of runs and of components only repeat what the lab file says, so they show no effect.
    fn dry_rows(&self) -> String {
        let (dir, mut hasher) = (self.desk.path("out"), DefaultHasher::new());
        let (code, said) = self.desk.try_run("sim s.score --lab lab.toml --out out");
        assert!([0, 1, 3].contains(&code), "{said}\n{}", self.desk.read("lab.toml"));
        for &table in rows::TABLES.iter().filter(|table| !["runs", "components"].contains(&table.name)) {
            let hashed = scan(&dir, table, &[], &mut Names::default(), |columns, rows, names| {
                for column in columns {
                    (0..rows).for_each(|_| format!("{:?}", column.value(names)).hash(&mut hasher));
                }
                Ok(())
            });
            hashed.unwrap();
        }
        std::fs::remove_dir_all(dir).unwrap();
        hasher.finish().to_string()
    }

    /// Whether a mixed run would take the `real` body, which `Work` lacks.
    fn mixed_check(&self) -> String {
        self.desk.try_run("check s.score --lab lab.toml --mixed").0.to_string()
    }

    fn claims(&self) -> String {
        self.desk.try_run("run idle.score --lab lab.toml --out out");
        format!("{:?}", self.claims.try_iter().collect::<BTreeSet<_>>())
    }

    /// Only this subject's agent is to be installed, or the first that shares its address would speak for it.
    fn ssh_calls(&self) -> String {
        let lab = self.desk.read("lab.toml");
        self.desk.write("lab.toml", lab.replacen(&format!("agent = '{}'", self.agent), "", 2));
        self.desk.write("ssh.log", "");
        let path = format!("{}:/usr/bin:/bin", self.desk.path("bin").display());
        self.desk.command("lab deploy --lab lab.toml --binary bin/ssh").env("PATH", path).output().unwrap();
        self.desk.read("ssh.log")
    }

    /// `None` if every value is refused.
    fn takes_effect(&mut self, kind: &str, tables: &[&str], key: &str, values: &[String]) -> Option<bool> {
        let pairs = tables.iter().flat_map(|table| values.iter().map(move |value| (table, value)));
        let labs = pairs.map(|(table, value)| (self.lab(kind, table, None), self.lab(kind, table, Some((key, value)))));
        let accepted: Vec<_> = labs.filter(|(_, with)| downbeat_lab::from_text(with).is_ok()).collect();
        let mut differs = |way| accepted.iter().any(|(without, with)| self.look(without, way) != self.look(with, way));
        let ways = if OF_REAL_MACHINES.contains(&key) { Self::LOOKS.len() } else { 1 };
        (!accepted.is_empty()).then(|| (0..ways).any(&mut differs))
    }
}

#[test]
fn every_lab_key_takes_effect_or_is_refused_on_every_kind_of_component() {
    let schema = downbeat_lab::json_schema();
    let kinds = schema["properties"].as_object().unwrap();
    let keys_of = |kind: &str| kinds[kind]["items"]["properties"].as_object().unwrap();
    let keys: BTreeMap<_, _> = kinds.keys().flat_map(|kind| keys_of(kind)).collect();
    let mut untried: BTreeSet<_> =
        kinds.keys().flat_map(|kind| keys_of(kind).keys().map(move |key| (&**kind, &**key))).collect();
    let (mut bench, mut idle) = (Bench::new(), Vec::new());
    for (kind, tables) in SUBJECTS {
        let plain = bench.lab(kind, tables[0], None);
        for way in 0..Bench::LOOKS.len() {
            assert_eq!(bench.look(&plain, way), bench.look(&format!("{plain}\n"), way), "way {way} does not repeat");
        }
        for (&key, schema) in &keys {
            let Some(has_effect) = bench.takes_effect(kind, tables, key, &candidates(schema)) else { continue };
            untried.remove(&(kind, key));
            idle.extend((!has_effect).then(|| format!("`{key}` on a {kind} with {:?}", tables[0])));
        }
    }
    assert!(idle.is_empty(), "these are accepted and change nothing: {idle:#?}");
    assert!(untried.is_empty(), "no value that was tried is accepted for {untried:?}; give the key's type `examples`");
}
