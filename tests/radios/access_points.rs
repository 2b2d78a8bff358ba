//! Each setting of an access point: what the air shows of it, that the laptops are back at once, and its undoing.

use crate::lab::{ALL_SEND, Control, Lab, logs};
use crate::support::assert_has;

/// `shown` must each be in what `look` prints while the change holds, or with a leading `!` not be.
fn change(control: Control, access_point: &str, change: &str, look: &str, shown: &[&str]) {
    let Some(lab) = Lab::school() else { return };
    let before = lab.ssh("lab places");
    let score = format!(
        "test 'changed' {{ [{access_point}] {change}; see('lab places'); {ALL_SEND}; see('{look}') }}
         test 'undone' {{ see('lab places'); {ALL_SEND} }}"
    );
    let [places_then, seen, places_after] = &logs(&lab.run_as_in_sim(control, &score, 0))[..] else { panic!() };
    for part in shown {
        let (wanted, text) = part.strip_prefix('!').map_or((true, *part), |text| (false, text));
        assert_eq!(seen.contains(text), wanted, "{part:?} in:\n{seen}");
    }
    assert_eq!([places_then.trim(), places_after.trim()], [before.trim(); 2]);
}

fn configure(access_point: &str, settings: &str, shown: &[&str]) {
    let look = format!("lab air | grep ^{access_point}; lab snapshot {access_point}");
    change(Control::Wired, access_point, &format!("configure({settings})"), &look, shown);
}

/// These radios, their country or their hostapd cannot do it, and the run soon says why.
fn refused(access_point: &str, settings: &str, reason: &str) {
    let Some(lab) = Lab::school() else { return };
    let score = format!(
        "test 'refused' {{
           [{access_point}] <timelimit = 45s> try {{ configure({settings}) }} catch (local_exception) {{ log(error) }}
           {ALL_SEND}
         }}"
    );
    assert_has(&logs(&lab.run(Control::Wired, &score).ends(0)).concat(), &[reason]);
    lab.assert_as_found();
}

fn multicast_rate(access_point: &str, rate: &str, shown: &str) {
    let look = format!("echo \"at $(lab multicast-rate {access_point}).\"");
    change(Control::Wired, access_point, &format!("configure(multicast_rate = {rate})"), &look, &[shown]);
}

cases! {
    quick channel_and_width_at_2_4_ghz: configure("ap24", "channel = 1, width = 40, rts = true", &[
        "ap24 announces: freq: 2412", "ap24+ announces: freq: 2412", "secondary channel offset: above",
        "width: 40 MHz, center1: 2422 MHz", "RX HT20 SGI", "BE: CW 15-1023, AIFSN 4", "6.0* 12.0*", "RTS threshold 0",
    ]);
    quick another_band: configure("ap24", "standard = 'ac', channel = 149, width = 80", &[
        "freq: 5745", "VHT operation", "center freq segment 1: 155", "width: 80 MHz", "!5.5",
    ]);
    quick a_channel_whose_secondary_is_below_in_band: change(
        Control::InBand, "ap5", "configure(channel = 40, standard = 'ax', rts = false)", "lab air | grep ^ap5; lab snapshot ap5",
        &["freq: 5200", "offset: below", "width: 80 MHz, center1: 5210 MHz", "HE capabilities", "RTS threshold off"],
    );
    quick a_channel_at_6_ghz: configure("ap6", "channel = 37, width = 40", &[
        "freq: 6135", "width: 40 MHz, center1: 6125 MHz", "operating class: 132", "HE capabilities",
    ]);
    quick multicast_at_24: multicast_rate("ap24", "24", "at 24.0.");
    quick a_channel_that_the_country_lacks: refused("ap5", "channel = 144", "144");
    quick airtime_fairness: refused("ap24", "queue = 'airtime'", "`queue`");

    slow channel_44: configure("ap5", "channel = 44", &["freq: 5220", "offset: above", "width: 80 MHz, center1: 5210 MHz"]);
    slow channel_149: configure("ap5", "channel = 149", &["freq: 5745", "segment 1: 155", "short GI (80 MHz)"]);
    slow channel_13: configure("ap24", "channel = 13", &["freq: 2472", "DSSS/CCK HT40"]);
    slow a_radar_channel: configure("ap5", "channel = 52", &["freq: 5260", "segment 1: 58"]);
    slow width_20: configure("ap5", "width = 20", &["width: 20 MHz", "no secondary", "channel width: 0 (20 or 40 MHz)"]);
    slow width_40: configure("ap5", "width = 40", &["width: 40 MHz, center1: 5190 MHz", "channel width: 0 (20 or 40 MHz)"]);
    slow width_160_where_the_file_does_not_offer_it: refused("ap5", "width = 160", "[VHT160]");
    slow width_40_at_2_4_ghz: configure("ap24", "width = 40", &["width: 40 MHz", "HT20/HT40"]);
    slow width_20_at_6_ghz: configure("ap6", "width = 20", &["freq: 5975", "width: 20 MHz", "operating class: 131"]);
    slow standard_n: configure("ap5", "standard = 'n'", &["HT operation", "!VHT", "width: 40 MHz"]);
    slow standard_a: configure("ap5", "standard = 'a'", &["!HT operation", "width: 20 MHz (no HT)", "12.0*"]);
    slow standard_g: configure("ap5", "standard = 'g', channel = 11", &["freq: 2462", "!HT operation", "54.0"]);
    slow standard_b: configure("ap24", "standard = 'b'", &["!HT operation", "11.0", "!54.0"]);
    slow standard_ax_at_2_4_ghz: configure("ap24", "standard = 'ax'", &["freq: 2437", "HE capabilities"]);
    slow from_6_ghz_to_5: configure("ap6", "band = 5, channel = 44", &["freq: 5220", "HE capabilities", "width: 80 MHz"]);
    slow rts_where_it_was_off: configure("ap6", "rts = true", &["RTS threshold 0"]);
    slow multicast_at_11: multicast_rate("ap24", "11", "at 11.0.");
    slow multicast_at_6_below_the_basic_rates: multicast_rate("ap5", "6", "at 6.0.");
    slow a_width_that_runs_out_of_the_band: refused("ap5", "channel = 165", "channel 177");
    slow six_ghz_without_wpa3: refused("ap5", "standard = 'ax', band = 6, channel = 37", "6 GHz");
    slow standard_be: refused("ap6", "standard = 'be'", "too old");
    slow neighbours: refused("ap24", "background = 20%", "`background`");
}

#[test]
fn the_client_limit_holds_and_then_is_what_it_was() {
    let Some(lab) = Lab::school() else { return };
    let score = format!(
        "test 'as found' {{ see('lab room ap24') }}
         test 'limited' {{ [ap24] configure(max_clients = 4); {ALL_SEND}; see('lab room ap24') }}
         test 'undone' {{ see('lab room ap24') }}"
    );
    let rooms = logs(&lab.run_as_in_sim(Control::Wired, &score, 0));
    // Its first network has two laptops, and takes five.
    assert_eq!(Vec::from_iter(rooms.iter().map(|room| room.trim())), ["3", "2", "3"]);
}

#[test]
fn the_lab_files_settings_hold_from_the_first_step_to_the_last() {
    let Some(lab) = Lab::school() else { return };
    let flags =
        "--set lab.ap24.channel=11 --set lab.ap24.rts=false --set lab.ap6.channel=37 --set lab.student-001.rts=true";
    let score = format!(
        "test 'first' {{ {ALL_SEND}; [ap24] configure(channel = 1) }}
         test 'next' {{ {ALL_SEND}; see('lab snapshot ap24 student-001 pioneer') }}"
    );
    let seen = logs(&lab.play(&format!("run --lab stated.toml {flags}"), &score).ends(0)).concat();
    let parts =
        ["ap24: freq=2462", "ap24: wlan0 RTS threshold off", "student-001: wlan0 RTS threshold 0", "(6135 MHz)"];
    assert_has(&seen, &parts);
    lab.assert_as_found();
}

#[test]
fn a_radio_that_is_off_is_not_heard_and_its_laptops_are_back_when_it_is_on() {
    let Some(lab) = Lab::school() else { return };
    let before = lab.ssh("lab places");
    let score = format!(
        "test 'off and on' {{ [ap24] radio(off); see('lab air'); [ap24] radio(on); see('lab places'); {ALL_SEND} }}
         test 'left off' {{ [ap24] {{ radio(off); configure(channel = 11) }}; see('lab air') }}
         test 'undone' {{ see('lab places'); {ALL_SEND} }}"
    );
    let [off, on, still_off, undone] = &logs(&lab.run_as_in_sim(Control::Wired, &score, 0))[..] else { panic!() };
    assert!(
        [off, still_off].iter().all(|air| air.contains("ap5 announces") && !air.contains("ap24")),
        "{off}{still_off}"
    );
    assert_eq!([on.trim(), undone.trim()], [before.trim(); 2]);
}

#[test]
fn an_impairment_outlasts_a_restart() {
    let Some(lab) = Lab::school() else { return };
    let reach = "see('for name in visitor student-001; do lab on $name ping -c 1 -W 1 10.8.0.2 | grep -o \". received\"; done')";
    let score = format!(
        "test 'restart' {{ [ap24] {{ degrade(loss = 100%, delay = 1ms); configure(channel = 11) }}; {reach} }}
         test 'while off' {{ [ap24] {{ radio(off); degrade(loss = 100%); radio(on) }}; {reach} }}"
    );
    let reached = logs(&lab.run_as_in_sim(Control::Wired, &score, 0)).join("\n");
    assert_eq!(reached.matches("0 received").count(), 4, "{reached}");
}
