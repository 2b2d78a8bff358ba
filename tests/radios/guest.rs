//! Guests, which tests take turns at, so that few have to be booted.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Condvar, LazyLock, Mutex};

use crate::harness::check;
use crate::support::{DOWNBEAT, needs, source};

/// The labs in which the guest itself is a machine, and so has systemd. Each gets a guest of its own.
const WITH_SYSTEMD: &str = "deployed";

pub struct Guest {
    pub folder: PathBuf,
    /// The guest ends with this process's input.
    holder: Option<Child>,
    /// The lab that is up and as it was built, and its snapshot.
    pub lab: Option<(&'static str, String)>,
}

struct Pool {
    idle: Vec<Guest>,
    /// How many more may be booted.
    room: usize,
}

static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(|| {
    Mutex::new(match std::env::var_os("RADIO_GUEST") {
        Some(folder) => {
            let guest = Guest { folder: std::path::absolute(folder).unwrap(), holder: None, lab: None };
            guest.script(&["push"]);
            Pool { idle: vec![guest], room: 0 }
        }
        None => {
            Pool { idle: Vec::new(), room: std::env::var("RADIO_GUESTS").map_or(2, |count| count.parse().unwrap()) }
        }
    })
});
static FREED: Condvar = Condvar::new();

pub fn is_built() -> bool {
    let found = Command::new("sh")
        .args(["-c", "\"$0\" --find && unshare --net test -w /dev/net/tun"])
        .arg(source("tests/radios/image.sh"))
        .output();
    needs("root, and the guest that .ci/radios.sh builds", found.is_ok_and(|done| done.status.success()))
}

/// A turn at a guest. One that a test fails on is replaced, or if it is kept by hand has its lab built afresh.
pub struct Turn(Option<Guest>);

impl Turn {
    pub fn take(lab: &'static str) -> Self {
        let mut pool = FREED.wait_while(POOL.lock().unwrap(), |pool| pool.idle.is_empty() && pool.room == 0).unwrap();
        let mut turn = Self(match pool.idle.iter().position(|guest| guest.has(lab)) {
            None if pool.room > 0 => {
                pool.room -= 1;
                None
            }
            place => Some(pool.idle.swap_remove(place.unwrap_or(0))),
        });
        drop(pool);
        let systemd = lab.starts_with(WITH_SYSTEMD);
        turn.0.take_if(|guest| systemd && guest.holder.is_some());
        let guest = turn.0.get_or_insert_with(|| Guest::boot(systemd));
        if !guest.has(lab) {
            guest.script(&["lab", lab]);
            guest.lab = Some((lab, guest.script(&["ssh", "lab snapshot"])));
        }
        turn
    }

    pub fn guest(&self) -> &Guest {
        self.0.as_ref().unwrap()
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let is_spent = |guest: &Guest| guest.lab.as_ref().is_none_or(|(name, _)| name.starts_with(WITH_SYSTEMD));
        if std::thread::panicking() || self.0.as_ref().is_some_and(is_spent) {
            self.0.take_if(|guest| guest.holder.is_some());
            self.0.iter_mut().for_each(|guest| guest.lab = None);
        }
        let mut pool = POOL.lock().unwrap();
        match self.0.take() {
            Some(guest) => pool.idle.push(guest),
            None => pool.room += 1,
        }
        FREED.notify_all();
    }
}

impl Guest {
    fn boot(systemd: bool) -> Self {
        let folder = tempfile::tempdir().unwrap().keep();
        let mut command = Command::new("sh");
        command
            .args(["-c", "\"$0\" \"$@\"; rm -r \"$1\""])
            .arg(script())
            .arg(&folder)
            .arg("hold")
            .args(systemd.then_some("systemd"));
        let mut holder =
            command.env("DOWNBEAT", DOWNBEAT).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        let guest = Self { folder, holder: Some(holder), lab: None };
        assert_eq!(line.transpose().unwrap().as_deref(), Some("ready"), "the guest did not boot");
        guest
    }

    fn has(&self, lab: &str) -> bool {
        self.lab.as_ref().is_some_and(|(name, _)| *name == lab)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(script());
        command.arg(&self.folder).args(arguments).env("DOWNBEAT", DOWNBEAT);
        command
    }

    /// Runs `guest.sh`, which must succeed.
    #[track_caller]
    pub fn script(&self, arguments: &[&str]) -> String {
        check(&mut self.command(arguments))
    }

    pub fn file(&self, name: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.folder.join(name)).unwrap()
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        // This closes its input first.
        self.holder.iter_mut().for_each(|holder| drop(holder.wait()));
    }
}

pub fn script() -> PathBuf {
    source("tests/radios/guest.sh")
}
