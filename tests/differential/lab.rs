//! One lab, as a dry run, as namespaces, and as mixes of the two.

use crate::netlab::Netlab;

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

#[derive(Clone, Copy, Debug)]
pub enum Venue {
    Namespaces,
    Mixed(usize),
}

impl Venue {
    pub fn command(self) -> String {
        match self {
            Self::Namespaces => "run --lab lab.toml".to_owned(),
            Self::Mixed(number) => format!("run --mixed --lab mixed-{}.toml", number % MIXES.len()),
        }
    }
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
}
