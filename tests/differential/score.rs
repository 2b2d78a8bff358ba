//! Random scores over every operation, with overlapping and timed changes, drops and handlers.

use downbeat_core::random::Stream;

/// Who can be the member of a step, or a peer.
const GROUPS: [&str; 6] = ["a", "a", "b", "server", "class", "machines"];
const LAPTOPS: [&str; 4] = ["a", "a", "b", "class"];

const PRELUDE: &str = r#"param image = "none"
action Misfire() { real { shell("exit 3") } model { ~fail() } }
"#;

/// The statements before the first test, and then those of each test.
#[derive(Clone)]
pub struct Score(pub Vec<Vec<String>>);

impl Score {
    pub fn random(seed: u64) -> Self {
        let mut writer = Writer(Stream::new(seed, "score", "differential"));
        let before = (0..writer.pick(&[0, 0, 0, 1])).map(|_| writer.change()).collect();
        let tests = (0..writer.pick(&[1, 1, 2])).map(|_| writer.test());
        Self([before].into_iter().chain(tests).collect())
    }

    /// Each statement is one line. With `lag`, it and each part of it start up to that much late, as on real machines.
    pub fn text(&self, lag: Option<&str>) -> String {
        let sleep =
            |before, after| lag.map_or(String::new(), |lag| format!("{before}sleep(uniform(0s, {lag})){after}"));
        let lagged = |text: &str| text.replace('~', &sleep("", "; ")).replace('^', &sleep("; ", ""));
        let lines = |statements: &[String], indent: &str| -> String {
            statements.iter().map(|statement| format!("{indent}{}\n", lagged(statement))).collect()
        };
        let test = |(number, body): (usize, &Vec<String>)| format!("test \"t{number}\" {{\n{}}}\n", lines(body, "  "));
        format!(
            "{}{}{}",
            lagged(PRELUDE),
            lines(&self.0[0], ""),
            self.0.iter().enumerate().skip(1).map(test).collect::<String>()
        )
    }

    /// Every score that has one statement fewer.
    pub fn smaller(&self) -> Vec<Self> {
        let places = self.0.iter().enumerate().flat_map(|(part, body)| (0..body.len()).map(move |line| (part, line)));
        let without = |(part, line): (usize, usize)| {
            let mut parts = self.0.clone();
            parts[part].remove(line);
            let before = parts.remove(0);
            Self([before].into_iter().chain(parts.into_iter().filter(|body| !body.is_empty())).collect())
        };
        places.rev().map(without).filter(|score| score.0.len() > 1).collect()
    }
}

/// `~` marks a lag before a statement, and `^` one after it.
struct Writer(Stream);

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
        format!("[{}] <timelimit = 4500ms{options}> {{ {}^ }}", self.pick(&GROUPS), body.join("; "))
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
                self.pick(&["300kbps", "1Mbps"])
            ),
        }
    }

    fn change(&mut self) -> String {
        let duration = self.pick(&["", "duration = 500ms", "duration = 1500ms", "duration = 2500ms"]);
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

    /// The lab of namespaces has no air, so only an access point that has no laptops is changed.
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
