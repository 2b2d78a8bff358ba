//! One lab, as a dry run, as namespaces, and as mixes of the two.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::netlab::Netlab;
use crate::score::Score;
use crate::story::Story;

/// At this speed a model's reboot takes about as long as restarting an agent.
const MACHINES: &[(&str, &str, &str)] = &[
    ("access_point", "ap", "standard = 'g'\nchannel = 6"),
    ("access_point", "spare", "standard = 'g'\nchannel = 11"),
    ("server", "server", "groups = ['machines']\nspeed = 100\nworkers = 1\nqueue_limit = 1"),
    ("laptop", "a", "groups = ['machines', 'class']\nspeed = 100\naccess_point = 'ap'\nsignal = -40"),
    ("laptop", "b", "groups = ['machines', 'class']\nspeed = 100\naccess_point = 'ap'\nsignal = -40"),
];

/// The machines that have no agent in each mixed lab, and what is said of them instead.
const MIXES: [(&[&str], &str); 4] =
    [(&["b"], ""), (&["a", "b", "ap"], ""), (&["server"], ""), (&["a"], "emulated = true")];

/// A real run is compared with up to this many dry ones. All but the first lag at random.
const DRY_RUNS: usize = 200;
const LAGS: [&str; 4] = ["20ms", "100ms", "300ms", "900ms"];

#[derive(Clone, Copy, Debug)]
pub enum Venue {
    Namespaces,
    Mixed(usize),
}

pub struct Lab(pub Netlab);

impl Lab {
    pub fn new() -> Option<Self> {
        let lab = Netlab::new(MACHINES)?;
        // The model's congestion control, with no memory of earlier connections.
        let tcp = |device| {
            format!(
                "ip route replace 10.77.0.0/24 dev {device} congctl cubic; echo 1 > /proc/sys/net/ipv4/tcp_no_metrics_save"
            )
        };
        lab.at_hub(&tcp("air"));
        MACHINES.iter().for_each(|(_, name, _)| drop(lab.at(name, &tcp("eth0"))));
        for (number, (modelled, instead)) in MIXES.into_iter().enumerate() {
            let agent = |name: &&str| format!("agent = '{}:7470'", lab.address(name));
            let text =
                modelled.iter().fold(lab.desk.read("lab.toml"), |text, name| text.replace(&agent(name), instead));
            lab.desk.write(&format!("mixed-{number}.toml"), text);
        }
        Some(Self(lab))
    }

    fn play(&self, command: &str, text: &str) -> Story {
        static IMAGES: AtomicU32 = AtomicU32::new(0);
        self.0.desk.write("s.score", text);
        let image = IMAGES.fetch_add(1, Ordering::Relaxed);
        let mut run = self.0.desk.play(&format!("{command} --set image=v{image}"), "s.score");
        let code = run.exit_code();
        assert!([0, 1, 3].contains(&code), "`{command}` exits {code} on\n{text}\n{}", run.said());
        let story = Story::of(&run, code);
        std::fs::remove_dir_all(&run.folder).unwrap();
        story
    }

    /// Plays a score, and says how that differs from its `dry` runs, of which it makes more as they are needed.
    pub fn differences(&self, score: &Score, venue: Venue, dry: &mut Vec<Story>) -> Vec<String> {
        let command = match venue {
            Venue::Namespaces => "run --lab lab.toml".to_owned(),
            Venue::Mixed(number) => format!("run --mixed --lab mixed-{}.toml", number % MIXES.len()),
        };
        let story = self.play(&command, &score.text(None));
        self.0.assert_clean();
        loop {
            if !dry.is_empty() && (story.differences(dry).is_empty() || dry.len() == DRY_RUNS) {
                return story.differences(dry);
            }
            let lag = (!dry.is_empty()).then(|| LAGS[dry.len() % LAGS.len()]);
            dry.push(self.play(&format!("sim --lab lab.toml --seed {}", dry.len() + 1), &score.text(lag)));
        }
    }
}
