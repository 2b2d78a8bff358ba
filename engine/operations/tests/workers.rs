//! The queue by itself, under an owner that is late, and under two tests at once.

use downbeat_core::lab::Capacity;
use downbeat_core::{Nanos, TestId};
use downbeat_operations::Workers;

fn one_worker(tests: [u32; 3]) -> Workers<usize> {
    let mut workers = Workers::new(Capacity { workers: Some(1), queue_limit: 2 }, Nanos::ZERO);
    for (ticket, test) in tests.into_iter().enumerate() {
        assert!(workers.arrive(Nanos::ZERO, ticket, TestId(test), Nanos::secs(10)).is_none());
    }
    workers
}

/// Each ticket, with the seconds that it waited and was served.
fn finished(workers: &mut Workers<usize>, now: i64) -> Vec<(usize, f64, f64)> {
    let each = std::iter::from_fn(|| workers.finish(Nanos::secs(now)));
    each.map(|(ticket, account)| (ticket, account.waiting.as_secs_f64(), account.service.as_secs_f64())).collect()
}

#[test]
fn a_late_owner_makes_replies_late_but_costs_no_capacity() {
    let mut workers = one_worker([1; 3]);
    assert_eq!(finished(&mut workers, 25), [(0, 0.0, 25.0), (1, 10.0, 15.0)]);
    assert_eq!(workers.next_due(), Nanos::secs(30));
    let sample = workers.sample(Nanos::secs(25)).unwrap();
    assert_eq!((sample.busy, sample.waiting, sample.longest), (1.0, 1.2, 2));
}

#[test]
fn the_end_of_one_test_frees_its_worker_for_another() {
    let mut workers = one_worker([1, 1, 2]);
    workers.clear(Nanos::secs(4), Some(TestId(1)));
    assert_eq!(finished(&mut workers, 14), [(2, 4.0, 10.0)]);
    assert!(workers.sample(Nanos::secs(14)).is_some() && workers.sample(Nanos::secs(15)).is_none());
}
