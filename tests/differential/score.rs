//! Random scores over every operation, with overlapping and timed changes, drops and handlers.

use downbeat_core::random::Stream;

/// Who can be the member of a step, or a peer.
const GROUPS: [&str; 6] = ["a", "a", "b", "server", "class", "machines"];
const LAPTOPS: [&str; 4] = ["a", "a", "b", "class"];

const PRELUDE: &str = r#"param image = "none"
action Misfire() { real { shell("exit 3") } model { ~fail() } }
"#;

/// What a lab's laptops are joined by.
#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    /// A bridge, on this machine's kernel, which may lack netem.
    #[allow(dead_code, reason = "each test target uses its own")]
    Wire,
    /// Radios, on an emulated machine, where all takes longer.
    Air,
}

impl Medium {
    /// How late things may start in a dry run that is to be like a real one.
    pub fn lags(self) -> [&'static str; 4] {
        self.either(["20ms", "100ms", "300ms", "900ms"], ["100ms", "400ms", "1500ms", "4s"])
    }

    /// The seconds by which any time may differ from a dry run's.
    pub fn slack(self) -> f64 {
        self.either(0.4, 1.0)
    }

    fn either<T>(self, wire: T, air: T) -> T {
        if self == Self::Air { air } else { wire }
    }
}

#[derive(Clone)]
pub struct Score {
    pub medium: Medium,
    /// The statements before the first test, and then those of each test.
    pub parts: Vec<Vec<String>>,
}

impl Score {
    pub fn random(seed: u64, medium: Medium) -> Self {
        let mut writer = Writer(Stream::new(seed, "score", "differential"), medium);
        let before = (0..writer.pick(&[0, 0, 0, 1])).map(|_| writer.change()).collect();
        let tests = (0..writer.pick(&[1, 1, 2])).map(|_| writer.test());
        Self { medium, parts: [before].into_iter().chain(tests).collect() }
    }

    /// Each statement is one line. With `lag`, it and each part of it start up to that much late, as on real machines.
    pub fn text(&self, lag: Option<&str>) -> String {
        let sleep =
            |before, after| lag.map_or(String::new(), |lag| format!("{before}sleep(uniform(0s, {lag})){after}"));
        let longer = lag.map_or(String::new(), |lag| format!(" + uniform(0s, {lag})"));
        let lagged =
            |text: &str| text.replace('~', &sleep("", "; ")).replace('^', &sleep("; ", "")).replace('`', &longer);
        let lines = |statements: &[String], indent: &str| -> String {
            statements.iter().map(|statement| format!("{indent}{}\n", lagged(statement))).collect()
        };
        let test = |(number, body): (usize, &Vec<String>)| format!("test \"t{number}\" {{\n{}}}\n", lines(body, "  "));
        format!(
            "{}{}{}",
            lagged(PRELUDE),
            lines(&self.parts[0], ""),
            self.parts.iter().enumerate().skip(1).map(test).collect::<String>()
        )
    }

    /// Every score that has one statement fewer.
    #[allow(dead_code, reason = "on radios it would take too long to try them")]
    pub fn smaller(&self) -> Vec<Self> {
        let places =
            self.parts.iter().enumerate().flat_map(|(part, body)| (0..body.len()).map(move |line| (part, line)));
        let without = |(part, line): (usize, usize)| {
            let mut parts = self.parts.clone();
            parts[part].remove(line);
            let before = parts.remove(0);
            let tests = parts.into_iter().filter(|body| !body.is_empty());
            Self { medium: self.medium, parts: [before].into_iter().chain(tests).collect() }
        };
        places.rev().map(without).filter(|score| score.parts.len() > 1).collect()
    }
}

/// `~` marks a lag before a statement, `^` one after it, and a backtick one that makes a duration longer.
struct Writer(Stream, Medium);

impl Writer {
    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.0.below(from.len() as u64) as usize]
    }

    fn test(&mut self) -> Vec<String> {
        let mut body: Vec<_> = (0..self.pick(&[0, 1, 1, 2, 3])).map(|_| self.change()).collect();
        body.extend((0..self.pick(&[1, 2, 3])).map(|_| self.statement()));
        if self.0.chance(0.2) {
            body.push(format!("reset {{ {} }}", self.step()));
        }
        body
    }

    fn statement(&mut self) -> String {
        match self.0.below(12) {
            0 => self.change(),
            1 => format!("par {{ {}; {} }}", self.step(), self.step()),
            2 => format!(
                "par {{ {}; try {{ sleep(600ms); {} }} catch (test_exception) {{ log('short') }} }}",
                self.step(),
                self.upset()
            ),
            3 => format!("[{}] {{ ~start {{ {} }} }}", self.pick(&GROUPS), self.datagrams()),
            4 => format!("try {{ {} }} catch (component_exception) {{ log('handled ' + len(dropped)) }}", self.step()),
            5 => self.upset(),
            6 => self.gear(),
            _ => self.step(),
        }
    }

    /// Something that happens to a machine while others may be busy with it.
    fn upset(&mut self) -> String {
        match self.0.below(5) {
            0 => format!("[{}] {{ ~crash() }}", self.pick(&GROUPS[..4])),
            1 => format!("[{}] {{ ~reboot() }}", self.pick(&GROUPS[..4])),
            2 => format!("[{}] {{ ~fail() }}", self.pick(&GROUPS[..4])),
            _ => self.change(),
        }
    }

    fn step(&mut self) -> String {
        let mut body: Vec<_> = (0..self.pick(&[1, 1, 2])).map(|_| format!("~{}", self.operation())).collect();
        if self.0.chance(0.25) {
            body = vec![format!("try {{ {} }} catch (local_exception) {{ log('caught') }}", body.join("; "))];
        }
        let options = self.pick(&["", "", "", "", "", " key = image"]);
        let limit = self.1.either("4500ms", "12s");
        format!("[{}] <timelimit = {limit}{options}> {{ {}^ }}", self.pick(&GROUPS), body.join("; "))
    }

    fn operation(&mut self) -> String {
        let (peers, size) = (self.pick(&GROUPS), self.pick(&["1", "2KB", "40KB"]));
        match self.0.below(24) {
            0..=2 => format!("send(to = {peers}, size = {size})"),
            3..=5 => format!("fetch(from = {peers}, size = {size})"),
            6..=11 => self.datagrams(),
            20..=23 => {
                let (down, work) = (self.pick(&["0B", "2KB", "40KB"]), self.pick(&["0s", "30s", "2min"]));
                format!("request(to = {peers}, up = {size}, down = {down}, work = {work})")
            }
            12 => "ping()".into(),
            13 => r#"log(exec("echo", "hi", assume = "hi\n").stdout + shell("true").code)"#.into(),
            14 | 15 => {
                let name = format!("p{}", self.0.below(1000));
                let stop = format!(
                    "; ~let {name}e = stop({name}); log({name}e.code + ' ' + {name}e.signal); ~log(running({name}))"
                );
                format!("let {name} = start('sleep', 600); ~log(running({name})){}", self.pick(&["", &stop, &stop]))
            }
            16 if size == "1" => r#"write("in/\(index)", { me = "\1" }); ~collect("in/\(index)", size = 1KB)"#.into(),
            16 => "copy('lab.toml', 'copied', size = 1KB); ~collect('copied', size = 1KB)".into(),
            17 => "Misfire".into(),
            18 => self.pick(&["expect(false)", "fail()", "crash()", "reboot()"]).into(),
            _ => self
                .pick(&["sleep(1s)", "try <timelimit = 300ms> { sleep(1s) } catch (local_exception) { log('late') }"])
                .into(),
        }
    }

    fn datagrams(&mut self) -> String {
        let (peers, duration) = (self.pick(&GROUPS), self.pick(&["1s", "2s"]));
        let more = self.pick(&["", "", ", payload = 200", ", gaps = 'poisson', payload = 400"]);
        match self.0.below(4) {
            0 => format!("multicast(to = {peers}, rate = 200kbps, duration = {duration}{more})"),
            1 => format!("multicast(to = {peers}, rate = 200kbps, size = 30KB{more})"),
            _ => format!(
                "stream(to = {peers}, rate = {}, duration = {duration}{more})",
                self.pick(&self.1.either(["300kbps", "1Mbps"], ["100kbps", "300kbps"]))
            ),
        }
    }

    fn change(&mut self) -> String {
        if self.1 == Medium::Air && self.0.chance(0.5) {
            return self.of_radios();
        }
        let duration = self.duration();
        let call = |name: &str, first: &str| {
            format!(
                "{name}({})",
                [first, duration].into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(", ")
            )
        };
        let impairments = [
            "loss = 100%",
            "loss = 100%",
            "loss = 10%",
            "loss = 30%",
            "rate = 256kbps",
            "rate = 2Mbps",
            "loss = 10%, rate = 512kbps",
        ];
        let (who, change) = match self.0.below(12) {
            0..=5 => (self.pick(&GROUPS), call("degrade", self.pick(&impairments))),
            6 => (self.pick(&GROUPS), "restore()".into()),
            7 | 8 => (self.pick(&LAPTOPS), call("leave", "")),
            9 => (self.pick(&LAPTOPS), call("radio", self.pick(&["false", "false", "true"]))),
            _ => (self.pick(&LAPTOPS), self.pick(&["join()", "join(ap)"]).into()),
        };
        format!("[{who}] {{ ~{change} }}")
    }

    /// A real laptop takes a while to be back after a cut.
    fn duration(&mut self) -> &'static str {
        let on_wires = ["", "duration = 500ms", "duration = 1500ms", "duration = 2500ms"];
        self.pick(&self.1.either(on_wires, ["", "duration = 1s`", "duration = 2500ms`", "duration = 5s`"]))
    }

    /// A change that needs radios, a bridge or netem.
    fn of_radios(&mut self) -> String {
        let duration = Some(self.duration()).filter(|it| !it.is_empty()).map_or(String::new(), |it| format!(", {it}"));
        let delays = ["delay = 50ms", "delay = 400ms", "delay = 200ms, rate = 256kbps", "delay = 100ms, loss = 10%"];
        let (who, change) = match self.0.below(12) {
            0 | 1 => (self.pick(&GROUPS), format!("degrade({}{duration})", self.pick(&delays))),
            2 | 3 => {
                let impairments = ["loss = 100%", "loss = 20%", "rate = 128kbps", "delay = 300ms"];
                ("ap", format!("degrade({}{duration})", self.pick(&impairments)))
            }
            4 | 5 => {
                let settings = ["rts = true", "mcs = 4", "mcs = 7, spatial_streams = 1", "standard = 'n'", "rate = 12"];
                (self.pick(&LAPTOPS), format!("configure({})", self.pick(&settings)))
            }
            6 => (self.pick(&LAPTOPS), "join(spare)".into()),
            7 | 8 => (
                self.pick(&["ap", "access_points"]),
                format!("radio({}{duration})", self.pick(&["false", "false", "true"])),
            ),
            _ => {
                let settings = [
                    "channel = 1",
                    "standard = 'ac', channel = 36, width = 80",
                    "standard = 'g'",
                    "max_clients = 5, rts = true",
                    "multicast_rate = 24",
                    "mcs = 5",
                ];
                ("ap", format!("configure({})", self.pick(&settings)))
            }
        };
        format!("[{who}] {{ ~{change} }}")
    }

    /// The lab of namespaces has no air, so this changes an access point that has no laptops.
    fn gear(&mut self) -> String {
        let changes = [
            "radio(false)",
            "radio(false, duration = 500ms); radio(true)",
            "configure(channel = 1)",
            "configure(standard = 'ac', channel = 36, width = 80); configure(standard = 'n')",
            "configure(channel = 30 + 6 * count(spare))",
            "configure(max_clients = 5, rts = true)",
        ];
        format!("[spare] {{ ~{} }}", self.pick(&changes))
    }
}
