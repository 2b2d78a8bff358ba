//! The ways to give each row of a sparse square matrix a column of its own. Cells are in the order of their rows.

use downbeat_core::random::Stream;

pub struct Cell {
    pub row: u32,
    pub column: u32,
    pub weight: f64,
}

/// Sinkhorn's scaling, after which each row and column adds up to 1, and each weight is about the chance that its row
/// has its column. Gives the logarithm of what it divided every matching's weight by.
pub fn balance(cells: &mut [Cell], size: usize) -> f64 {
    const MOST_ROUNDS: usize = 24;
    /// How near 1 each column's sum must come.
    const BALANCED: f64 = 0.003;
    let (mut rows, mut columns, mut sums) = (vec![1.0; size], vec![1.0; size], vec![0.0; size]);
    for round in 1..=MOST_ROUNDS {
        sums.fill(0.0);
        cells.iter().for_each(|cell| sums[cell.row as usize] += cell.weight * columns[cell.column as usize]);
        rows.iter_mut().zip(&sums).for_each(|(scale, sum)| *scale = 1.0 / sum);
        sums.fill(0.0);
        cells.iter().for_each(|cell| sums[cell.column as usize] += cell.weight * rows[cell.row as usize]);
        if round == MOST_ROUNDS || columns.iter().zip(&sums).all(|(scale, sum)| (scale * sum - 1.0).abs() < BALANCED) {
            break;
        }
        columns.iter_mut().zip(&sums).for_each(|(scale, sum)| *scale = 1.0 / sum);
    }
    cells.iter_mut().for_each(|cell| cell.weight *= rows[cell.row as usize] * columns[cell.column as usize]);
    -rows.iter().chain(&columns).map(|scale| scale.ln()).sum::<f64>()
}

/// The logarithm of the sum over all matchings of a balanced matrix, by sequential importance sampling.
pub fn log_permanent(cells: &[Cell], size: usize) -> f64 {
    const SAMPLES: usize = 12;
    /// What a row gets that finds all its columns taken.
    const STRANDED: f64 = 1e-6;
    // A column is the likelier to be taken now, the less the later rows want it.
    let (mut later, mut odds) = (vec![1e-12; size], vec![0.0; cells.len()]);
    for (cell, odds) in cells.iter().zip(&mut odds).rev() {
        *odds = cell.weight / later[cell.column as usize];
        later[cell.column as usize] += cell.weight;
    }
    let mut stream = Stream::new(0, "calibrate", "matchings");
    let logs = [(); SAMPLES].map(|()| {
        let (mut taken, mut first, mut log) = (vec![false; size], 0, 0.0);
        for row in cells.chunk_by(|a, b| a.row == b.row) {
            let free = || row.iter().zip(&odds[first..]).filter(|(cell, _)| !taken[cell.column as usize]);
            let total: f64 = free().map(|(_, odds)| odds).sum();
            let chosen = pick(free().map(|(cell, &odds)| ((cell, odds), odds)), total * stream.unit());
            log += chosen.map_or(STRANDED, |(cell, odds)| cell.weight * total / odds).ln();
            chosen.inspect(|(cell, _)| taken[cell.column as usize] = true);
            first += row.len();
        }
        log
    });
    let most = logs.iter().copied().fold(f64::MIN, f64::max);
    most + (logs.iter().map(|log| (log - most).exp()).sum::<f64>() / SAMPLES as f64).ln()
}

/// The item at which the weights pass `point`.
pub fn pick<T>(items: impl IntoIterator<Item = (T, f64)>, mut point: f64) -> Option<T> {
    items.into_iter().find_map(|(item, weight)| {
        point -= weight;
        (point < 0.0).then_some(item)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permanent(size: u32, has: impl Fn(u32, u32) -> bool) -> f64 {
        let all = (0..size).flat_map(|row| (0..size).map(move |column| Cell { row, column, weight: 1.0 }));
        let mut cells: Vec<_> = all.filter(|cell| has(cell.row, cell.column)).collect();
        balance(&mut cells, size as usize) + log_permanent(&cells, size as usize)
    }

    #[test]
    fn known_counts_of_matchings_come_out() {
        assert!((permanent(12, |row, column| row / 4 == column / 4) - 3.0 * 24f64.ln()).abs() < 0.01);
        assert!((permanent(20, |row, column| column <= row + 1) - 19.0 * 2f64.ln()).abs() < 0.3);
        // Fibonacci's 21st number.
        assert!((permanent(20, |row, column| row.abs_diff(column) <= 1) - 10946f64.ln()).abs() < 0.3);
    }
}
