//! Each operation of a laptop, with a static address or DHCP, under wpa_supplicant or NetworkManager.

use crate::lab::{ALL_SEND, Control, Lab, logs};
use crate::support::assert_has;

const AP24: &str = "02:00:00:00:03:00";
const AP5: &str = "02:00:00:00:04:00";

/// The students' access points, from what `lab places` printed. One that has no address yet is marked.
fn students(places: &str) -> Vec<&str> {
    let place = |line| match str::split_whitespace(line).collect::<Vec<_>>()[..] {
        [_, "nowhere", ..] => "nowhere",
        [_, bssid, _] => bssid,
        _ => "no address",
    };
    places.lines().filter(|line| line.starts_with("student")).map(place).collect()
}

/// `cut` holds until `mend`, and until the end of a test. The access points must have seen the laptops go.
fn cut_and_mend(cut: &str, mend: &str) {
    let Some(lab) = Lab::school() else { return };
    lab.ssh("lab forget-leavers");
    let look = "see('lab places')";
    let score = format!(
        "test 'mended' {{ [students] {cut}; {look}; see('lab snapshot student-003; lab on ap5 iw dev wlan0 station dump')
           [students] {mend}; {look}; {ALL_SEND} }}
         test 'left' {{ [students] {cut} }}
         test 'undone' {{ {look}; {ALL_SEND} }}"
    );
    let [gone, state, mended, undone] = &logs(&lab.run_as_in_sim(Control::Wired, &score, 0))[..] else { panic!() };
    assert_eq!(students(gone), ["nowhere"; 5]);
    assert_has(gone, &["visitor 02", "pioneer 02"]);
    assert_has(state, &["wlan1 blocked 0", "wlan1 txpower"]);
    assert!(!state.contains("Station"), "{state}");
    assert_eq!([students(mended), students(undone)], [[AP24, AP24, AP5, AP5, AP5]; 2]);
}

fn roam(control: Control) {
    let Some(lab) = Lab::school() else { return };
    let look = "see('lab places')";
    let score = format!(
        "test 'swapped' {{
           par {{ [student-001 + student-002] join(ap5); [student-003 + student-004 + student-005] join(ap24) }}
           {look}; {ALL_SEND}
         }}
         test 'undone' {{ {look}; {ALL_SEND} }}"
    );
    let [swapped, undone] = &logs(&lab.run_as_in_sim(control, &score, 0))[..] else { panic!() };
    assert_eq!([students(swapped), students(undone)], [[AP5, AP5, AP24, AP24, AP24], [AP24, AP24, AP5, AP5, AP5]]);
}

/// `from` sends to `to` only at rates that have all of `parts`, and afterwards at others again.
fn fixed_rate(prepare: &str, from: &str, to: &str, settings: &str, parts: &[&str]) {
    let Some(lab) = Lab::school() else { return };
    let score = format!("test 'fixed' {{ {prepare}\n[{from}] configure({settings}); see('lab rates {from} {to}') }}");
    let fixed = logs(&lab.run_as_in_sim(Control::Wired, &score, 0)).concat();
    let is_fixed = |rate: &str| parts.iter().all(|part| format!("{rate} ").contains(part));
    assert!(!fixed.trim().is_empty() && fixed.trim().lines().all(is_fixed), "{fixed}");
    assert!(!lab.ssh(&format!("lab rates {from} {to}")).lines().all(is_fixed), "it still sends at {fixed}");
}

cases! {
    quick leave_and_join: cut_and_mend("leave()", "join()");
    quick radio_off_and_on: cut_and_mend("radio(off)", "radio(on)");
    quick joining_another_access_point: roam(Control::Wired);
    slow joining_another_access_point_in_band: roam(Control::InBand);

    /// Until it has sent some, a laptop's last frames say nothing of its standard.
    quick an_mcs_on_a_quiet_link: fixed_rate(
        "[student-003] { leave(); join(); configure(standard = 'ac') }", "student-003", "ap5", "mcs = 3", &["VHT-MCS 3 "],
    );
    quick an_access_points_mcs_and_streams: fixed_rate("", "ap24", "student-001", "mcs = 5, spatial_streams = 1", &[" MCS 5 "]);
    slow an_mcs_under_network_manager: fixed_rate("", "student-005", "ap5", "mcs = 7, spatial_streams = 1", &["VHT-MCS 7 ", "NSS 1"]);
    slow an_mcs_of_two_streams: fixed_rate("", "student-002", "ap24", "mcs = 2, spatial_streams = 2", &[" MCS 10 "]);
    slow an_access_points_vht_mcs: fixed_rate("", "ap5", "student-004", "mcs = 4", &["VHT-MCS 4 "]);
    slow an_access_points_legacy_rate: fixed_rate("", "ap24", "student-001", "standard = 'g', rate = 18", &["18.0 MBit/s "]);
    slow a_legacy_rate: fixed_rate("[ap24] configure(standard = 'g')", "student-001", "ap24", "standard = 'g', rate = 36", &["36.0 MBit/s "]);
}

#[test]
fn rts_is_switched_either_way_and_each_threshold_comes_back() {
    let Some(lab) = Lab::school() else { return };
    let look = "see('lab snapshot student-001 student-003 | grep RTS')";
    let score = format!(
        "test 'on' {{ [students] configure(rts = true); {look} }}
         test 'off' {{ [students] configure(rts = false); {look} }}"
    );
    let [on, off] = &logs(&lab.run_as_in_sim(Control::Wired, &score, 0))[..] else { panic!() };
    assert_has(on, &["001: wlan0 RTS threshold 0", "003: wlan0 RTS threshold 0", "003: wlan1 RTS threshold off"]);
    assert_has(off, &["001: wlan0 RTS threshold off", "003: wlan0 RTS threshold off"]);
}

#[test]
fn what_sim_refuses_is_refused() {
    let Some(lab) = Lab::school() else { return };
    let score = "test 'a legacy rate on an ac link' { [student-003] configure(rate = 12) }
        test 'joining with the radio off' { [student-001] { radio(off); join() } }
        test 'joining what is off' { [ap6] radio(off); [pioneer] join(ap6) }";
    let run = lab.run_as_in_sim(Control::Wired, score, 1);
    assert_eq!(run.events("dropped").len(), 3, "{}", run.said());
}
