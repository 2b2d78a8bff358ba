//! junit.xml, for a run and for a night. It holds a failure or an error exactly when the exit code is not 0.
//!
//! It is written for what CI servers read. GitLab shows a `<failure>`'s text and ignores its `message`, while Jenkins
//! shows both. Both know a test by its `classname` and `name`, and GitLab keeps only one test of each such pair.

mod run;

use downbeat_core::Nanos;
use downbeat_core::record::Verdict;
use quick_junit::{NonSuccessKind, Property, Report, SerializeError, TestCase, TestCaseStatus, TestSuite, XmlString};
use rustc_hash::FxHashMap;

use crate::summary::acceptable;
use crate::text::one_line;
pub(crate) use run::report;

pub struct Junit {
    report: Report,
    /// Cases are added to the last.
    suites: Vec<TestSuite>,
    allow_losses: bool,
    /// How often each class and name has been asked for.
    names: FxHashMap<(String, String), u32>,
}

/// One test.
pub struct Case<'a> {
    /// What it is within, outermost first.
    pub class: &'a [&'a str],
    pub name: &'a str,
    pub verdict: Verdict,
    /// Why it did not pass.
    pub message: Option<&'a str>,
    /// More lines for the text of its failure.
    pub details: &'a [String],
    pub time: Nanos,
    /// Each as `name (cause)`.
    pub dropped: &'a [String],
    /// Those without a value are left out.
    pub properties: &'a [(&'a str, Option<&'a str>)],
}

impl Junit {
    /// `started_at` is in RFC 3339.
    pub fn new(name: &str, started_at: &str, allow_losses: bool) -> Self {
        let mut report = Report::new(xml(name));
        report.timestamp = started_at.parse().ok();
        Self { report, suites: Vec::new(), allow_losses, names: FxHashMap::default() }
    }

    /// Starts the `<testsuite>` that the next cases go in.
    pub fn suite<N: AsRef<str>, V: AsRef<str>>(&mut self, name: &str, properties: impl IntoIterator<Item = (N, V)>) {
        let mut suite = TestSuite::new(xml(name));
        suite.timestamp = self.report.timestamp;
        suite.add_properties(properties.into_iter().map(|(name, value)| property(name.as_ref(), value.as_ref())));
        self.suites.push(suite);
    }

    pub fn case(&mut self, case: &Case) {
        let mut status = match case.verdict {
            Verdict::Skipped => TestCaseStatus::skipped(),
            verdict if acceptable(verdict, self.allow_losses) => TestCaseStatus::success(),
            Verdict::Interrupted => TestCaseStatus::non_success(NonSuccessKind::Error),
            _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
        };
        let word = case.verdict.as_str();
        let headline = case.message.map_or(word.into(), |message| format!("{word}: {message}"));
        let text = [&[headline], case.details].concat().join("\n");
        status.set_type(word).set_message(xml(case.message.unwrap_or(word))).set_description(xml(&text));

        let mut out = self.named(case.class, case.name, status);
        let dropped = Some(case.dropped.join(", ")).filter(|names| !names.is_empty());
        let own = [("verdict", Some(word)), ("dropped", dropped.as_deref())];
        let properties = own.iter().chain(case.properties).filter_map(|&(name, value)| Some(property(name, value?)));
        out.set_time(case.time.to_std()).add_properties(properties);
        out.system_out = dropped.map(|names| xml(&format!("dropped: {names}")));
        self.add(out);
    }

    /// Something that went wrong and is no test's verdict.
    pub fn error(&mut self, class: &[&str], name: &str, message: &str) {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_type(xml(name)).set_message(xml(message)).set_description(xml(message));
        let case = self.named(class, name, status);
        self.add(case);
    }

    pub fn to_string(&self) -> Result<String, SerializeError> {
        self.report.clone().add_test_suites(self.suites.iter().cloned()).to_string()
    }

    /// A name that its class has had before becomes `name #2`, `name #3` and so on.
    fn named(&mut self, class: &[&str], name: &str, status: TestCaseStatus) -> TestCase {
        let [class, wanted] = [&class.join("."), name].map(|text| one_line(&xml(text)));
        let mut name = wanted.clone();
        while self.names.contains_key(&(class.clone(), name.clone())) {
            let asked = self.names.entry((class.clone(), wanted.clone())).or_default();
            *asked += 1;
            name = format!("{wanted} #{asked}");
        }
        self.names.insert((class.clone(), name.clone()), 1);
        let mut case = TestCase::new(name, status);
        case.set_classname(class);
        case
    }

    fn add(&mut self, case: TestCase) {
        let suite = self.suites.last_mut().expect("a suite comes before its cases");
        suite.set_time(suite.time.unwrap_or_default() + case.time.unwrap_or_default()).add_test_case(case);
    }
}

fn property(name: &str, value: &str) -> Property {
    Property::new(xml(name), xml(value))
}

/// quick-junit takes out control characters, but not these two, which XML 1.0 (section 2.2) forbids as well.
fn xml(text: &str) -> XmlString {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}").into()
}
