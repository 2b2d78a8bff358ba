//! Which combinations of values to try.

use std::collections::HashSet;

use downbeat_core::random::Stream;

/// For each parameter, the index of one of its values.
pub type Combination = Vec<usize>;

/// How many pairs of values of different parameters there are.
pub fn pairs(sizes: &[usize]) -> usize {
    sizes.iter().enumerate().map(|(at, size)| size * sizes[..at].iter().sum::<usize>()).sum()
}

/// Every combination if there are no more than `limit`. Otherwise a sample of that many that holds every pair of
/// values, or of as many more as the pairs need.
pub fn combinations(sizes: &[usize], limit: usize, stream: &mut Stream) -> Vec<Combination> {
    let total = sizes.iter().fold(1usize, |total, &size| total.saturating_mul(size));
    if total <= limit || sizes.len() <= 2 {
        return (0..total).map(|number| nth(sizes, number)).collect();
    }
    let mut sample = cover_pairs(sizes, stream);
    let mut taken: HashSet<_> = sample.iter().cloned().collect();
    while sample.len() < limit {
        let combination: Combination = sizes.iter().map(|&size| stream.below(size as u64) as usize).collect();
        sample.extend(taken.insert(combination.clone()).then_some(combination));
    }
    sample
}

/// The last parameter changes fastest.
fn nth(sizes: &[usize], mut number: usize) -> Combination {
    let mut combination = vec![0; sizes.len()];
    for (index, size) in combination.iter_mut().zip(sizes).rev() {
        (*index, number) = (number % size, number / size);
    }
    combination
}

/// Greedy: each combination starts from a pair that is missing, and takes for each other parameter the value that
/// brings the most new pairs.
fn cover_pairs(sizes: &[usize], stream: &mut Stream) -> Vec<Combination> {
    // Values are numbered across all parameters.
    let firsts: Vec<usize> = (0..sizes.len()).map(|at| sizes[..at].iter().sum()).collect();
    let owners: Vec<usize> = sizes.iter().enumerate().flat_map(|(at, &size)| std::iter::repeat_n(at, size)).collect();
    let count = owners.len();
    let mut wanted: Vec<_> =
        (0..count).flat_map(|a| (0..a).map(move |b| (a, b))).filter(|&(a, b)| owners[a] != owners[b]).collect();
    stream.shuffle_first(&mut wanted, usize::MAX);
    let (mut covered, mut sample) = (vec![false; count * count], Vec::new());
    for (a, b) in wanted {
        if covered[a * count + b] {
            continue;
        }
        let mut chosen = vec![a, b];
        for at in (0..sizes.len()).filter(|&at| at != owners[a] && at != owners[b]) {
            let start = stream.below(sizes[at] as u64) as usize;
            let values = (0..sizes[at]).map(|offset| firsts[at] + (start + offset) % sizes[at]);
            let best =
                values.max_by_key(|value| chosen.iter().filter(|&&other| !covered[other * count + value]).count());
            chosen.extend(best);
        }
        chosen.iter().for_each(|a| chosen.iter().for_each(|b| covered[a * count + b] = true));
        chosen.sort_unstable();
        sample.push(chosen.iter().map(|&value| value - firsts[owners[value]]).collect());
    }
    sample
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(sizes: &[usize], limit: usize, seed: u64) -> Vec<Combination> {
        combinations(sizes, limit, &mut Stream::new(seed, "", ""))
    }

    #[test]
    fn within_the_limit_every_combination_is_tried() {
        assert_eq!(sample(&[2, 1, 2], 4, 1), [[0, 0, 0], [0, 0, 1], [1, 0, 0], [1, 0, 1]]);
    }

    #[test]
    fn past_the_limit_a_seeded_sample_covers_every_pair() {
        let sizes = [7, 3, 9, 2, 5, 6];
        for (limit, most) in [(1, 90), (300, 300)] {
            let tried = sample(&sizes, limit, 1);
            let pairs_of = |one: &Combination| {
                (0..6)
                    .flat_map(|a| (0..a).map(move |b| (a, b)))
                    .map(|(a, b)| (a, one[a], b, one[b]))
                    .collect::<Vec<_>>()
            };
            assert_eq!(tried.iter().flat_map(pairs_of).collect::<HashSet<_>>().len(), pairs(&sizes));
            assert!((limit..=most).contains(&tried.len()), "{}", tried.len());
            assert_eq!(tried.iter().collect::<HashSet<_>>().len(), tried.len());
            assert!(tried == sample(&sizes, limit, 1) && tried != sample(&sizes, limit, 2));
        }
    }
}
