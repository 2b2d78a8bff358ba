//! A whole class.

use crate::lab::{Control, Lab};

const LESSON: &str = "test 'a lesson' {
      [students] <timelimit = 3min> fetch(from = server, size = 50KB)
      [server] multicast(to = students, rate = 50kbps, duration = 3s)
      expect(delivery(students).min > 90%)
      [students] <timelimit = 3min> { exec('true'); sleep(uniform(0s, 2s)); send(to = server, size = 20KB) }
    }
    test 'some walk out' {
      [first(students, 6)] leave(duration = 3s)
      [students] <timelimit = 3min> send(to = server, size = 5KB)
    }";

const RETUNED: &str = "test 'the access points change channel' {
      par { [ap24] configure(channel = 1); [ap5] configure(channel = 44) }
      [students] <timelimit = 3min> send(to = server, size = 5KB)
    }";

fn thirty_laptops(score: &str, transfers_each: usize) {
    let Some(lab) = Lab::new("class") else { return };
    let run = lab.run_as_in_sim(Control::InBand, score, 0);
    assert_eq!(run.rows("transfers", "outcome", "ok").len(), 30 * transfers_each);
}

cases! {
    quick thirty_laptops_take_a_lesson_on_two_access_points: thirty_laptops(LESSON, 4);
    slow thirty_laptops_follow_their_access_points: thirty_laptops(RETUNED, 1);
}
