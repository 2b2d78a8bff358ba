//! Lab files, good and bad.

use downbeat_core::lab::Attachment;
use downbeat_core::radio::Standard;
use downbeat_core::{Lab, Nanos};
use downbeat_diagnostic::Sources;
use downbeat_lab::{LabFile, from_text, read};

const ROOM: &str = r#"
[[access_point]]
name = "ap"
count = 3
standard = "g"

[[server]]
name = "server"
agent = "lab-server.example"

[[laptop]]
name = "student"
count = 12
groups = ["students"]
signal = { mean = -58, sd = 6 }
agent = "laptop-{n:02}.example:74{n}"
vars = { model = "x1" }
"#;

fn with(text: &str, overrides: &[&str]) -> (LabFile, Sources) {
    let mut sources = Sources::default();
    let file = sources.add("lab.toml", text);
    let overrides: Vec<_> = overrides.iter().map(|text| sources.add_flag("--set", text)).collect();
    (read(&sources, file, "lab", &overrides), sources)
}

fn channels(lab: &Lab) -> Vec<u16> {
    let channel = |attachment: &Attachment| match attachment {
        Attachment::AccessPoint { cell, .. } => Some(cell.channel),
        _ => None,
    };
    lab.components.iter().filter_map(|component| channel(&component.attachment)).collect()
}

#[track_caller]
fn refused(text: &str, expected: &[&str]) {
    let message = from_text(text).unwrap_err();
    for part in expected {
        assert!(message.contains(part), "no {part:?} in:\n{message}");
    }
}

#[test]
fn counts_number_names_and_agents() {
    let lab = from_text(ROOM).unwrap();
    let third = &lab[lab.groups["student-003"][0]];
    assert_eq!(third.machine.agent.as_deref(), Some("laptop-03.example:743"));
    assert_eq!(lab[lab.groups["server"][0]].machine.agent.as_deref(), Some("lab-server.example:7470"));
    assert_eq!((third.grace, third.radio().unwrap().standard), (Nanos::secs(15), Standard::G));
    assert_eq!(lab.groups["student"], lab.groups["students"]);
    assert_eq!((lab.groups["all"].len(), lab.groups["laptops"].len(), lab.groups["switches"].len()), (16, 12, 0));
}

#[test]
fn access_points_spread_over_free_channels_and_laptops_over_access_points() {
    let lab = from_text(&format!("{ROOM}\n[[access_point]]\nname = 'own'\nstandard = 'g'\nchannel = 1")).unwrap();
    assert_eq!(channels(&lab), [6, 11, 1, 1]);
    for &ap in lab.groups["access_points"].iter() {
        assert_eq!(lab.components.iter().filter(|c| c.station().is_some_and(|s| s.access_point == ap)).count(), 3);
    }
    assert_eq!(channels(&from_text("[[access_point]]\nname = 'ap'\ncount = 3\nwidth = 80").unwrap()), [36, 52, 100]);
}

#[test]
fn overrides_apply_and_the_resolved_copy_reads_back_the_same() {
    let (file, _) = with(ROOM, &["lab.student.count=50", "lab.ap.standard=AC", "lab.student.signal.mean=-70"]);
    let lab = file.lab.unwrap();
    let signal = lab.components.last().unwrap().station().unwrap().signal;
    assert_eq!((lab.groups["students"].len(), signal.mean, signal.sd), (50, -70.0, 6.0));
    assert_eq!(channels(&lab), [36, 40, 44]);
    assert_eq!(format!("{:?}", from_text(&file.resolved).unwrap()), format!("{lab:?}"));
}

#[test]
fn a_bad_override_names_its_cause() {
    let (file, sources) = with(ROOM, &["lab.studnet.count=5", "lab.ap.chanel=1", "lab.student.count=many"]);
    let message = sources.render(&file.diagnostics, false);
    for part in ["did you mean `student`?", "did you mean `channel`?", "`count` cannot be \"many\""] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let saved = format!("\u{feff}{}", ROOM.replace('\n', "\r\n").replace("\"g\"", "\"G\""));
    assert_eq!(format!("{:?}", from_text(&saved).unwrap()), format!("{:?}", from_text(ROOM).unwrap()));
}

#[test]
fn an_accent_is_the_same_however_it_is_stored() {
    let lab = from_text("[[server]]\nname = 's'\ngroups = ['\u{e9}']\n[[server]]\nname = 't'\ngroups = ['e\u{301}']")
        .unwrap();
    assert_eq!(lab.groups["é"].len(), 2);
}

#[test]
fn every_mistake_is_reported_at_once() {
    refused(
        "[[acces_point]]\nname = 'x'\n[[server]]\nname = 's'\ngrace = 15\ngroup = ['a']\n[[switch]]\nlink_rate = '1GBps'",
        &[
            "did you mean `access_point`?",
            "lab.toml:5:9",
            "with its unit",
            "did you mean `groups`?",
            "no name",
            "bits or bytes",
        ],
    );
}

#[test]
fn impossible_labs_are_refused() {
    let ap = |keys: &str| format!("[[access_point]]\nname = 'ap'\n{keys}\n");
    refused(&ap("channel = 6"), &["channel 6 is at 2.4 GHz, where 802.11ac is not"]);
    refused(&ap("standard = 'b'\nrate = 54"), &["sends at 1, 2, 5.5, 11 Mbit/s"]);
    refused(&ap("rate = 54"), &["takes `mcs`"]);
    refused(&(ap("") + "[[laptop]]\nname = 'old'\nstandard = 'b'"), &["`old` can join no access point"]);
    refused(&(ap("") + "[[laptop]]\nname = 'l'\naccess_point = 'pa'"), &["did you mean `ap`?"]);
    refused(&(ap("") + "[[server]]\nname = 'AP'"), &["the name `AP` is taken"]);
    refused(&(ap("") + "[[server]]\nname = 's'\ngroups = ['ap']"), &["`ap` already names other components"]);
    refused("[[laptop]]\nname = 'l'", &["no access point"]);
    refused("[[server]]\nname = '../s'", &["cannot be a name"]);
    refused("[[server]]\nname = 's'\nagent = 'host-{i}:1'", &["only {n}"]);
    refused("[[server]]\nname = 's'\ncount = 100000\n[[server]]\nname = 't'", &["100000 components at most"]);
    refused("[server]\nname = 's'", &["[[server]]"]);
    refused("[[server]]\nname = “s”", &["curly quotes"]);
    refused(
        "[[server]]\nname = 's'\ngroups = ['web']\n[[server]]\nname = 't'\ngroups = ['Web']",
        &["differ only in letter case"],
    );
    refused("[[server]]\nname = 's'\ngroups = 'a b'", &["has a space"]);
    refused("", &["no components"]);
}

#[test]
fn each_member_has_its_number_in_its_vars() {
    let vars =
        r#"{ user = "u{n}", at = { ports = ["80{n:02}"] }, json = '{"n": {n}}', own = "{{n}} {x} {n", size = 3 }"#;
    let lab = from_text(&format!("[[server]]\nname = 's'\ncount = 2\nvars = {vars}")).unwrap();
    let wanted = r#"{"at":{"ports":["8002"]},"json":"{\"n\": 2}","own":"{n} {x} {n","size":3,"user":"u2"}"#;
    assert_eq!(*lab.components[1].vars, serde_json::from_str(wanted).unwrap());
    assert_eq!(lab.components[0].vars["user"], "u1");
    refused("[[server]]\nname = 's'\ncount = 2\ngroups = ['row-{n}']", &["{n} is not filled in here"]);
    refused("[[server]]\nname = 's'\nvars = { x = [nan] }", &["no `inf` or `nan`"]);
}

#[test]
fn a_key_that_could_have_no_effect_is_refused() {
    let switch =
        |keys: &str| format!("[[server]]\nname = 's'\n[[access_point]]\nname = 'ap'\n[[switch]]\nname = 'w'\n{keys}");
    refused(&switch("link_rate = '1Gbps'"), &["`link_rate` does nothing on a switch", "never blocks"]);
    refused(&switch("link_rate = '1Gbps'\nlink_delay = '5ms'"), &["`link_delay` does nothing on a switch"]);
    refused(&switch("interface = 'eth0'"), &["unmanaged gear"]);
    refused(&switch("via = 's'\nssh = 'w'"), &["no agent to install"]);
    refused(&switch("via = 'ap'"), &["`ap` has no agent"]);
    refused("[[server]]\nname = 's'\nemulated = true\ninterface = 'eth0'", &["an emulated machine"]);
    // As a run's folder of format 1 has it.
    from_text(&switch("link_rate = '1Gbps'\nlink_delay = '50us'")).unwrap();
}

#[test]
fn a_wide_channel_is_one_that_exists() {
    refused("[[access_point]]\nname = 'ap'\nchannel = 132\nwidth = 160", &["no channel wider than 80 MHz"]);
    let lab = from_text("[[access_point]]\nname = 'ap'\ncount = 4\nwidth = 160").unwrap();
    assert_eq!(channels(&lab), [36, 100, 149, 36]);
}
